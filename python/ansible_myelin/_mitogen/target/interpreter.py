"""A Python that was started as stock starts one for a module. It runs Ansible's own wrapper, each time in a fork."""

from __future__ import annotations

import atexit
import contextlib
import fcntl
import functools
import gc
import os
import select
import signal
import sys
import termios
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from ansible_myelin._mitogen.target import frames, watch
from ansible_myelin._mitogen.target.libraries import Libraries, OtherLibrary


class Module(NamedTuple):
    wrapper: CodeType
    # What the worker took out of the wrapper's text.
    library: bytes
    values: list[bytes]
    is_plain: bool


@functools.lru_cache(maxsize=256)
def _compile_wrapper(text: bytes) -> CodeType:
    return compile(text, "<stdin>", "exec", dont_inherit=True)


class Fork:
    """A running module, and the descriptors that it writes to."""

    def __init__(self, number: int, wants_terminal: bool) -> None:
        self.number = number
        self.status: int | None = None
        self.output: tuple[list[bytes], list[bytes]] = ([], [])
        self.has_terminal = wants_terminal
        if wants_terminal:
            master, slave = os.openpty()
            self.open, standard = {master: self.output[0]}, [slave] * 3
        else:
            stdin, stdout, stderr = os.pipe(), os.pipe(), os.pipe()
            os.close(stdin[1])
            self.open, standard = dict(zip((stdout[0], stderr[0]), self.output)), [stdin[0], stdout[1], stderr[1]]
        self.pid = os.fork()
        if not self.pid:
            for target, fd in enumerate(standard):
                os.dup2(fd, target)
        for fd in set(standard):
            os.close(fd)

    def read(self, fd: int) -> None:
        try:
            data = os.read(fd, 1 << 16)
        except OSError:
            # That is how a terminal ends.
            data = b""
        self.open[fd].append(data)
        if not data:
            del self.open[fd]
            os.close(fd)

    def reap(self) -> None:
        pid, status = os.waitpid(self.pid, os.WNOHANG) if self.status is None else (0, 0)
        if not pid:
            return
        self.status = status
        # sshd waits for whoever holds a pipe, but not for whoever holds the terminal.
        for fd in list(self.open) if self.has_terminal else ():
            os.set_blocking(fd, False)
            while self.open:
                self.read(fd)

    def kill(self) -> None:
        with contextlib.suppress(OSError):
            os.killpg(self.pid, signal.SIGKILL)

    def reply(self) -> bytes:
        assert self.status is not None
        # As the shell around stock's Python would report it.
        code = 128 + os.WTERMSIG(self.status) if os.WIFSIGNALED(self.status) else os.WEXITSTATUS(self.status)
        return frames.pack({"number": self.number, "rc": code}, *map(b"".join, self.output))


class Interpreter:
    def __init__(self, is_local: bool, watched: list[str]) -> None:
        self._is_local = is_local
        self._watch = watch.Watch(watched)
        self._requests, self._replies = os.dup(0), os.dup(1)
        null = os.open(os.devnull, os.O_RDWR)
        for fd in range(3):
            os.dup2(null, fd)
        os.close(null)
        self._wake, self._waker = os.pipe()
        os.set_blocking(self._waker, False)
        signal.set_wakeup_fd(self._waker, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self.libraries = Libraries()
        self._prepared: dict[str, bytes | None] = {}
        self._forks: list[Fork] = []
        self._is_unfit = False

    def serve(self) -> Module | None:
        """Returns in each fork, with its module, and with None when the login has gone."""
        frames.write_all(self._replies, b"MYELIN-READY %d\n" % os.getuid())
        try:
            while True:
                readers = {fd: fork for fork in self._forks for fd in fork.open}
                poller = select.poll()
                for fd in (self._requests, self._wake, *readers):
                    poller.register(fd, select.POLLIN)
                ready = {fd for fd, _ in poller.poll()}
                for fd in ready & readers.keys():
                    readers[fd].read(fd)
                if self._wake in ready:
                    os.read(self._wake, 4096)
                    for fork in self._forks:
                        fork.reap()
                for fork in [fork for fork in self._forks if fork.status is not None and not fork.open]:
                    self._forks.remove(fork)
                    frames.write(self._replies, fork.reply())
                module = self._take(*frames.unpack(frames.read(self._requests))) if self._requests in ready else None
                if module:
                    return module
        except (EOFError, BrokenPipeError):
            # Over ssh a module runs on when its connection is lost. On the controller it ends with the run.
            for fork in self._forks if self._is_local else ():
                fork.kill()
            return None

    def _refuse(self, request: dict[str, Any], why: str) -> None:
        frames.write(self._replies, frames.pack({"number": request["number"], "refused": why}))

    def _take(self, request: dict[str, Any], blobs: list[bytes]) -> Module | None:
        if request["do"] == "abandon":
            for fork in self._forks:
                if fork.number == request["number"]:
                    fork.kill()
            return None
        if self._watch.has_changed():
            self._refuse(request, frames.OUTDATED)
            return None
        library, wrapper, *values = blobs
        if library:
            self._prepared[request["library"]] = self._prepare(library, request["is_plain"])
            # A collection in a fork would touch, and so copy, every page.
            gc.freeze()
        prepared = self._prepared[request["library"]]
        if prepared is None:
            self._refuse(request, frames.CANNOT_SERVE)
            return None
        try:
            module = Module(_compile_wrapper(wrapper), prepared, values, request["is_plain"])
            fork = Fork(request["number"], request["terminal"])
        except (OSError, SyntaxError):
            self._refuse(request, frames.CANNOT_SERVE)
            return None
        self._forks.append(fork)
        if fork.pid:
            return None
        self._leave(fork.has_terminal)
        return module

    def _prepare(self, library: bytes, is_plain: bool) -> bytes | None:
        try:
            return None if self._is_unfit else self.libraries.prepare(library, is_plain)
        except OtherLibrary:
            return None
        except BaseException:
            # Ansible's code may raise anything, or exit, in a Python that it does not suit. Stock will say why.
            self._is_unfit = True
            return None

    def _leave(self, has_terminal: bool) -> None:
        """In a fork: keep nothing of the server."""
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for fd in (self._requests, self._replies, self._wake, self._waker, *(fd for f in self._forks for fd in f.open)):
            os.close(fd)
        if has_terminal:
            os.setsid()
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        else:
            os.setpgid(0, 0)


def _run(module: Module) -> Any:
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__file__="<stdin>", _myelin_library=module.library, _myelin_values=module.values)
    sys.argv[:] = [""]
    try:
        exec(module.wrapper, vars(main))
    except SystemExit as ending:
        return ending.code
    except BaseException as error:
        # As Python would, without this frame.
        trace = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        return 1
    return 0


def main(is_local: bool, becomes: bool, has_password: bool) -> None:
    interpreter = Interpreter(is_local, watch.of_python() + (watch.of_become(has_password) if becomes else []))
    for name in [name for name in sys.modules if name.startswith("ansible_myelin")]:
        del sys.modules[name]
    module = interpreter.serve()
    if module is None:
        os._exit(0)
    interpreter.libraries.follow_wrapper(module.is_plain)
    code = _run(module)
    if module.is_plain and isinstance(code, int):
        # It has no threads and no open files, so taking Python apart would only take time.
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(code)
    sys.exit(code)
