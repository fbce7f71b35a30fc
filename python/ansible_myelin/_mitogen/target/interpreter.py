"""A Python that was started as stock starts one for a module. It runs Ansible's own wrapper in forks."""

from __future__ import annotations

import contextlib
import fcntl
import gc
import os
import select
import signal
import socket
import sys
import termios
from typing import Any

from ansible_myelin._mitogen.target import frames, kept, running, watch
from ansible_myelin._mitogen.target.libraries import Libraries, OtherLibrary
from ansible_myelin._mitogen.target.running import Module


def _exit_code(status: int) -> int:
    """As the shell around stock's Python would report it."""
    return 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


def _kill(fork: Fork | KeptFork) -> None:
    # A new fork may not have made its group yet.
    with contextlib.suppress(OSError):
        os.setpgid(fork.pid, fork.pid)
    with contextlib.suppress(OSError):
        os.killpg(fork.pid, signal.SIGKILL)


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

    def reply(self) -> bytes:
        assert self.status is not None
        return frames.pack({"number": self.number, "rc": _exit_code(self.status)}, *map(b"".join, self.output))


class KeptFork:
    """See `kept`."""

    def __init__(self) -> None:
        # Of the request that it is serving.
        self.number: int | None = None
        own, other = socket.socketpair()
        self.pid = os.fork()
        (other if self.pid else own).close()
        self.channel = (own if self.pid else other).detach()

    def take_reply(self) -> tuple[bytes | None, bool]:
        """Also whether it goes on."""
        number, self.number = self.number, None
        try:
            reply: bytes | None = frames.read(self.channel)
        except (EOFError, ConnectionError):
            reply = None
        if reply and frames.unpack(reply)[0]["goes_on"]:
            return reply, True
        os.close(self.channel)
        code = _exit_code(os.waitpid(self.pid, 0)[1])
        return reply or (None if number is None else frames.pack({"number": number, "rc": code}, b"", b"")), False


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
        self._kept: KeptFork | None = None
        self._is_unfit = False

    def serve(self) -> Module | None:
        """Returns in each fork, with its module, and with None when the login has gone."""
        frames.write_all(self._replies, b"MYELIN-READY %d\n" % os.getuid())
        try:
            while True:
                readers = {fd: fork for fork in self._forks for fd in fork.open}
                poller = select.poll()
                for fd in (self._requests, self._wake, *readers, *([self._kept.channel] if self._kept else [])):
                    poller.register(fd, select.POLLIN)
                ready = {fd for fd, _ in poller.poll()}
                for fd in ready & readers.keys():
                    readers[fd].read(fd)
                if self._kept and self._kept.channel in ready:
                    reply, goes_on = self._kept.take_reply()
                    self._kept = self._kept if goes_on else None
                    if reply:
                        frames.write(self._replies, reply)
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
            for each in self._busy() if self._is_local else ():
                _kill(each)
            if self._kept and self._kept.number is None:
                # The login waits for this process alone, and the user's account may be about to go.
                _kill(self._kept)
                os.waitpid(self._kept.pid, 0)
            return None

    def _busy(self) -> list[Fork | KeptFork]:
        return [*self._forks, *([self._kept] if self._kept and self._kept.number is not None else [])]

    def _refuse(self, request: dict[str, Any], why: str) -> None:
        frames.write(self._replies, frames.pack({"number": request["number"], "refused": why}))

    def _take(self, request: dict[str, Any], blobs: list[bytes]) -> Module | None:
        if request["do"] == "abandon":
            for each in self._busy():
                if each.number == request["number"]:
                    _kill(each)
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
            if request["only_files"] and self._give_to_kept(request, wrapper, prepared, *values):
                return None
            running.compiled(wrapper)
            fork = Fork(request["number"], request["terminal"])
        except (OSError, SyntaxError):
            self._refuse(request, frames.CANNOT_SERVE)
            return None
        self._forks.append(fork)
        if fork.pid:
            return None
        self._leave(fork.has_terminal)
        if request["terminal_name"]:
            os.environ["TERM"] = request["terminal_name"]
        return Module(wrapper, prepared, values, request["is_plain"])

    def _give_to_kept(self, request: dict[str, Any], *blobs: bytes) -> bool:
        if self._kept is None:
            fork = KeptFork()
            if not fork.pid:
                self._leave(has_terminal=False)
                kept.serve(fork.channel, self.libraries)
            self._kept = fork
        if self._kept.number is not None:
            return False
        frames.write(self._kept.channel, frames.pack(request, *blobs))
        self._kept.number = request["number"]
        return True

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
        if self._kept:
            os.close(self._kept.channel)
        if has_terminal:
            os.setsid()
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        else:
            os.setpgid(0, 0)


def main(is_local: bool, becomes: bool, has_password: bool) -> None:
    interpreter = Interpreter(is_local, watch.of_python() + (watch.of_become(has_password) if becomes else []))
    for name in [name for name in sys.modules if name.startswith("ansible_myelin")]:
        del sys.modules[name]
    module = interpreter.serve()
    if module is None:
        os._exit(0)
    interpreter.libraries.follow_wrapper(module.is_plain)
    running.run_and_exit(module)
