"""Adding to the script that Ansible builds for a module the one statement that looks for a warm interpreter.

All else in it stays, so it reaches Python as in stock, sudo logs the same, and Python can run it unaided.
"""

from __future__ import annotations

import contextlib
import os
import re
import select
import socket
import sys
import threading

from ansible_myelin._mitogen.target.process import in_use

# Printed to tell the worker that a warm interpreter took part. No JSON has it.
MARK = b"\0warm\0"
# The script's first statement, on the end of which no line gets another number.
_FIRST_STATEMENT = re.compile(rb"\n(from __future__ import annotations|_ANSIBALLZ_WRAPPER = True)")
# Any Python can parse this. `_myelin` is set where the script is being run for another process.
_STATEMENT = (
    '; "_myelin" in globals() or __import__("sys").hexversion < 0x3080000'
    ' or eval(compile({!a}, "<myelin>", "exec"), dict(GIVEN={!a}))'
)


class Anchor:
    """A socket on which nothing is said. Warm interpreters connect to it, and end when it is closed."""

    def __init__(self, sources: tuple[str, str]) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        address = "myelin-" + os.urandom(8).hex()
        self._socket.bind("\0" + address)
        self._socket.listen(4096)
        # Anybody can list addresses. The key keeps them from telling anything of a task's environment.
        key = int.from_bytes(os.urandom(8), "big") % sys.maxsize
        self.facts = (*sources, address, key, in_use())
        self._lifelines: dict[int, socket.socket] = {}
        with contextlib.suppress(RuntimeError):
            threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        """A connection that was never accepted would keep its place in the backlog, even once closed."""
        poller = select.poll()
        with contextlib.suppress(OSError):
            while True:
                lifeline = self._socket.accept()[0]
                uid = memoryview(lifeline.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)).cast("I")[1]
                if uid in (0, os.getuid()):
                    self._lifelines[lifeline.fileno()] = lifeline
                    poller.register(lifeline, select.POLLHUP)
                else:
                    lifeline.close()
                for fd, _ in poller.poll(0):
                    poller.unregister(fd)
                    self._lifelines.pop(fd).close()

    def close(self) -> None:
        for each in (self._socket, *self._lifelines.values()):
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        self._socket.close()


def statement(handover: str, *given: object) -> bytes:
    """Takes an anchor's facts, and then the module's."""
    return _STATEMENT.format(handover + "\nmain(*GIVEN)", (MARK, *given)).encode()


def add_to_script(script: bytes, addition: bytes) -> bytes:
    first = _FIRST_STATEMENT.search(script)
    return script[: first.end()] + addition + script[first.end() :] if first else script
