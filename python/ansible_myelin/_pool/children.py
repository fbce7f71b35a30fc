"""What workers and muxes have in common as children: their start, their process group and their exit."""

import contextlib
import os
import signal
import threading
from collections.abc import Callable

from ansible_myelin import _native
from ansible_myelin._pool.companions import companions

_START_ATTEMPTS = 5


class HeldInterrupt:
    """Defers Ctrl-C. In an at-fork hook, Python would drop the exception and leave the hook's lock held."""

    def __enter__(self) -> "HeldInterrupt":
        self._has_come = False
        self._handler = signal.getsignal(signal.SIGINT)
        self._holds = callable(self._handler) and threading.current_thread() is threading.main_thread()
        if self._holds:
            signal.signal(signal.SIGINT, self._note)
        return self

    def _note(self, *_: object) -> None:
        self._has_come = True
        # A second one ends the process at once, even if its child never gets ready.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    def restore(self) -> None:
        if self._holds:
            signal.signal(signal.SIGINT, self._handler)

    def __exit__(self, *_: object) -> None:
        self.restore()
        if self._has_come:
            signal.raise_signal(signal.SIGINT)


def spawn(body: Callable[[], object], title: str | None, prepare: Callable[[], object] | None = None) -> _native.Child:
    """A child that dies before it is ready has not begun `body`, so another can take its place."""

    def begin(interrupt: HeldInterrupt) -> None:
        # The child never leaves the `with` block below, so it releases the lock here for its other threads.
        companions.output_lock.release()
        interrupt.restore()
        if prepare:
            prepare()

    def start() -> _native.Child:
        with companions.output_lock, HeldInterrupt() as interrupt:
            spawner = _native.Spawner._within_limit()
            folders = companions.own_folders()
            return spawner._spawn(body, title=title, prepare=lambda: begin(interrupt), leftovers=folders)

    for _ in range(_START_ATTEMPTS - 1):
        with contextlib.suppress(ChildProcessError):
            return start()
    return start()


def leave_process_group() -> None:
    """A group of its own lets a dead worker's commands be found. One that may need the terminal must stay."""
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY | os.O_NOCTTY))
    except OSError:
        os.setpgid(0, 0)
    else:
        # The terminal signals the whole group. That ends the controller, and we must be here for the clean-up.
        for number in (signal.SIGINT, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda *_: None)


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    try:
        name = signal.Signals(-status).name
    except ValueError:
        name = "a real-time signal"
    hint = ", which is how the kernel's out-of-memory killer ends a process" if -status == signal.SIGKILL else ""
    return f"was killed by {name} (signal {-status}){hint}"
