"""What each kind of connection must provide for its logins."""

import contextlib
import subprocess
from typing import Any, Protocol

from ansible.errors import AnsibleError

from ansible_myelin._insight import transports
from ansible_myelin._insight.transports import Cause
from ansible_myelin._patching import Function

Ended = tuple[int, bytes, bytes]

# What starting Python may take, beyond the connection's timeout.
STARTING_SECONDS = 20


class UseStock(Exception):
    """Nothing of the command has run."""

    def __init__(self, why: Cause) -> None:
        self.why = why


class Remembers(Protocol):
    def recall(self, question: str) -> bytes: ...
    def remember(self, question: str, answer: bytes) -> None: ...


class Session:
    """What a connection plugin adds to a module's command, and makes of its result. A container's does nothing."""

    request: dict[str, Any] = {}  # noqa: RUF012
    password = b""

    def conclude(self, reply: dict[str, Any], stdout: bytes, stderr: bytes, by_stock: Function) -> Ended:
        return reply["rc"] if reply["rc"] >= 0 else 128 - reply["rc"], stdout, stderr

    def retry(self, error: Exception, by_stock: Function) -> Ended:
        raise error


class Way:
    """How a login is made for one kind of connection. Any step may raise `UseStock`."""

    address: str
    # How long a login may take to say that it has a request, and after how long a silence it is tested first.
    patience: int
    quiet_seconds = 0.0
    # The command that asks for the user's home, if the answer, and the making of folders, may be taken on trust.
    own_home: str | None = None

    def __init__(self, connection: Any) -> None:
        self.connection = connection

    @property
    def command(self) -> list[str]:
        """The words to put before a shell's script."""
        raise NotImplementedError

    @property
    def identity(self) -> list[str]:
        """Jobs for which this is the same share a login."""
        raise NotImplementedError

    def reach(self, is_pipelined: bool) -> dict[str, Any] | None:
        """Stock makes the first contact, so that a failure has stock's message. Describes ssh's master."""
        raise NotImplementedError

    def try_stock(self, is_pipelined: bool) -> int:
        command, data = ("/bin/sh -c 'cat >/dev/null'", b"\n") if is_pipelined else ("true", None)
        try:
            return int(type(self.connection).exec_command(self.connection, command, data, False)[0])
        except AnsibleError:
            transports.note(Cause.NOT_REACHED)
            raise

    def wake(self, pid: int) -> None:
        with contextlib.suppress(OSError, subprocess.SubprocessError, UseStock):
            command, seconds = [*self.command, f"kill -CONT {pid}"], self.patience + STARTING_SECONDS
            subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds)

    def is_current(self, master: Any) -> bool:
        return True

    def session(self, login: Remembers, is_pipelined: bool) -> Session:
        return Session()
