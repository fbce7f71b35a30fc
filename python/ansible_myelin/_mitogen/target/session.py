"""One command, run as sshd would run it, with the part that the ssh plugin plays in become."""

from __future__ import annotations

import fcntl
import os
import re
import select
import subprocess
import termios
from typing import Any

from ansible_myelin._mitogen.target import frames
from ansible_myelin._mitogen.target.origin import Origin

# How often to look whether a command has ended, while something that it has started holds its terminal.
_TERMINAL_SECONDS = 0.05


def _take_terminal() -> None:
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


class Session:
    def __init__(self, origin: Origin, command: bytes, terminal: dict[str, str] | None) -> None:
        """`terminal` has the variables that come with one. After an exception, nothing has run."""
        self._has_terminal = terminal is not None
        self.stdout, self.stderr = bytearray(), bytearray()
        self._unsent = memoryview(b"")
        self._is_last_input = False
        self._own: list[int] = []
        given: list[int] = []
        environment = dict(origin.environment)
        try:
            if terminal is None:
                for own_end in (1, 0, 0):
                    pipe = os.pipe()
                    self._own.append(pipe[own_end])
                    given.append(pipe[1 - own_end])
            else:
                master, slave = os.openpty()
                self._own, given = [master], [slave] * 3
                self._own.append(os.dup(master))
                added = {**terminal, "SSH_TTY": os.ttyname(slave)}
                environment.update((os.fsencode(name), os.fsencode(value)) for name, value in added.items())
            self._process = subprocess.Popen(
                [origin.name, b"-c", command],
                executable=origin.program,
                cwd=origin.directory,
                env=environment,
                stdin=given[0],
                stdout=given[1],
                stderr=given[2],
                start_new_session=True,
                preexec_fn=_take_terminal if self._has_terminal else None,
            )
        except BaseException:
            self._close(*self._own)
            raise
        finally:
            for fd in set(given):
                os.close(fd)
        self._input = self._own[0]
        self._outputs = dict(zip(self._own[1:], (self.stdout, self.stderr)))
        os.set_blocking(self._input, False)

    def _close(self, *fds: int) -> None:
        for fd in fds:
            self._own.remove(fd)
            os.close(fd)

    def _write(self) -> None:
        try:
            self._unsent = self._unsent[os.write(self._input, self._unsent) :]
        except BlockingIOError:
            return
        except OSError:
            self._unsent = memoryview(b"")
        if self._is_last_input and not self._unsent:
            self._close(self._input)

    def _read(self, fd: int) -> None:
        try:
            data = os.read(fd, 1 << 16)
        except OSError:
            # That is how a terminal ends.
            data = b""
        self._outputs[fd] += data
        if not data:
            del self._outputs[fd]

    def _exchange(self, seconds: float | None) -> bool:
        """Whether anything happened in that time."""
        poller = select.poll()
        for fd in self._outputs:
            poller.register(fd, select.POLLIN)
        if self._unsent:
            poller.register(self._input, select.POLLOUT)
        events = poller.poll(None if seconds is None else seconds * 1000)
        for fd, _ in events:
            if fd == self._input:
                self._write()
            else:
                self._read(fd)
        return bool(events)

    def await_become(self, become: dict[str, Any], password: bytes) -> str | None:
        """Gives the password at most once. Says why if the wait was given up."""
        success = re.compile(become["success"].encode() + rb".*\n")
        prompt = become["prompt"] and re.compile(become["prompt"].encode(), re.IGNORECASE)
        has_answered = False
        while self._outputs and not any(map(success.search, (self.stdout, self.stderr))):
            prompts = len(prompt.findall(self.stdout) + prompt.findall(self.stderr)) if prompt else 0
            if prompts > 1:
                return frames.PROMPTED_AGAIN
            if prompts and not has_answered:
                has_answered, self._unsent = True, memoryview(password + b"\n")
            if not self._exchange(become["timeout"]):
                return frames.TIMED_OUT
        return None

    def finish(self, data: bytes) -> int:
        """Without data the input stays open, as in stock. The code is negative for a signal."""
        if data:
            self._unsent, self._is_last_input = memoryview(data), True
        # sshd waits for whoever holds a pipe, but not for whoever holds the terminal.
        while self._outputs and not (self._has_terminal and self._process.poll() is not None):
            self._exchange(_TERMINAL_SECONDS if self._has_terminal else None)
        while self._outputs and self._exchange(0):
            pass
        return self._process.wait()

    def hang_up(self) -> None:
        self._close(*self._own)

    def reap(self) -> None:
        self._process.wait()
