"""The recorded run's end of its socket to `myelin compare`. Each message is a line of JSON."""

import json
import os
import signal
import socket
import threading
from collections.abc import Callable
from typing import Any

from ansible_myelin._comparison.fields import Digester


def stop_signal() -> int:
    """Before 2.19, Ansible ends its workers only on SIGINT, which a shell's background job ignores."""
    return signal.SIGTERM if signal.getsignal(signal.SIGINT) == signal.SIG_IGN else signal.SIGINT


class Channel:
    def __init__(self, descriptor: int, turn_on: Callable[[], object]) -> None:
        os.set_inheritable(descriptor, False)
        self._socket = socket.socket(fileno=descriptor)
        self._replies = self._socket.makefile("rb")
        self._lock = threading.Lock()
        self._is_open = True
        self.turn_on = turn_on
        key, wants_coverage = json.loads(self._replies.readline())
        self.digester = Digester(bytes.fromhex(key))
        self.wants_coverage: bool = wants_coverage
        # The recorder sets it, once Ansible has loaded a playbook.
        self.count_coverage: Callable[[], object] | None = None
        self.has_secrets = False

    def send(self, kind: str, body: Any = None, fields: bytes = b"") -> None:
        with self._lock:
            try:
                self._socket.sendall(b"%s\t%s\n" % (json.dumps([kind, body]).encode(), fields))
            except ConnectionError:
                # Nobody is watching the run any more, so it must not go on.
                if self._is_open:
                    self._is_open = False
                    os.kill(os.getpid(), stop_signal())

    def note_secrets(self) -> None:
        if not self.has_secrets:
            self.has_secrets = True
            self.send("secrets")

    def ask(self, prompt: str, *, is_private: bool, is_reused: bool = True) -> str:
        if is_private:
            self.note_secrets()
        self.send("question", [prompt, is_private, is_reused])
        answer: str | None = json.loads(self._replies.readline() or "null")
        if answer is None:
            raise EOFError
        return answer


# For the callback, which Ansible makes.
current: Channel
