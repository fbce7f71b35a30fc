"""Find what a test left behind: processes, descriptors, threads and socket files."""

import contextlib
import ctypes
import gc
import os
import sys
import time

import psutil

MARKER = "LEFTOVERS_OF"
PR_SET_CHILD_SUBREAPER = 36
GRACE_SECONDS = 5


def is_running(pid):
    """False for a zombie too: an orphan of a run is not reaped until its test ends."""
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def title(process):
    try:
        return " ".join(process.cmdline()).strip() or process.name()
    except psutil.Error:
        return "(ended)"


def set_subreaper(on):
    if sys.platform == "linux" and ctypes.CDLL(None, use_errno=True).prctl(PR_SET_CHILD_SUBREAPER, on, 0, 0, 0):
        raise OSError(ctypes.get_errno(), "cannot become a subreaper")


def descriptors():
    found = set()
    for name in os.listdir("/dev/fd"):
        # One of the names is the listing's own descriptor, which is closed by now.
        with contextlib.suppress(OSError):
            os.fstat(int(name))
            found.add(int(name))
    return found


class Leftovers:
    """Made before a test; `sweep` afterwards names what is new, and ends the processes among it."""

    def __init__(self, temp):
        self.temp = temp
        self._me = psutil.Process()
        self._children = set(self._me.children())
        self._descriptors = descriptors()
        self._threads = self._me.num_threads()
        self._allowed_titles = ["[mux]"]  # OpenSSH's ControlPersist masters
        self._allowed_files = []
        self._adopting = False

    def adopt_orphans(self):
        """A process that sets its title can overwrite the marker in its environment, so also become its parent."""
        set_subreaper(1)
        self._adopting = True

    def allow(self, text):
        """Processes with this text in their title stay on purpose, with their children. `sweep` ends them."""
        self._allowed_titles.append(text)

    def allow_files(self, pattern):
        self._allowed_files.append(pattern)

    def processes(self):
        """The live processes that this test has started, directly or not."""
        found = set(self._me.children()) - self._children
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                if process != self._me and process.environ().get(MARKER) == str(self.temp):
                    found.add(process)
        return {process for process in self._with_descendants(found) if is_running(process.pid)}

    def sweep(self):
        deadline = time.monotonic() + GRACE_SECONDS
        while (problems := self._problems()) and time.monotonic() < deadline:
            gc.collect()
            time.sleep(0.05)
        self._end_processes()
        set_subreaper(0)
        return problems

    @staticmethod
    def _with_descendants(processes):
        found = set(processes)
        for process in processes:
            with contextlib.suppress(psutil.Error):
                found.update(process.children(recursive=True))
        return found

    def _zombies(self):
        return [child for child in set(self._me.children()) - self._children if not is_running(child.pid)]

    def _problems(self):
        alive = self.processes()
        allowed = [process for process in alive if any(text in title(process) for text in self._allowed_titles)]
        problems = [f"process {each.pid}: {title(each)}" for each in alive - self._with_descendants(allowed)]
        if not self._adopting:
            problems += [f"unreaped child {child.pid}" for child in self._zombies()]
        problems += [f"descriptor {fd}" for fd in descriptors() - self._descriptors]
        if (threads := self._me.num_threads() - self._threads) > 0:
            problems.append(f"{threads} more thread(s)")
        return problems + [f"file {path}" for path in self._socket_files()]

    def _socket_files(self):
        found = [*self.temp.glob("myelin-*"), *self.temp.glob("mitogen_unix_*")]
        return [path for path in found if not any(path.match(pattern) for pattern in self._allowed_files)]

    def _end_processes(self):
        deadline = time.monotonic() + GRACE_SECONDS
        while (alive := self.processes()) and time.monotonic() < deadline:
            for process in alive:
                with contextlib.suppress(psutil.Error):
                    process.kill()
            time.sleep(0.02)
        for child in self._zombies():
            with contextlib.suppress(ChildProcessError):
                os.waitpid(child.pid, os.WNOHANG)
