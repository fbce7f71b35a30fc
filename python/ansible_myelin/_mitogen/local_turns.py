"""A job's turn at a local interpreter, in its worker. `interpreters` is the mux's side."""

import contextlib
from collections.abc import Callable
from typing import Any

import ansible_mitogen.connection
import mitogen.core

from ansible_myelin._mitogen import wire
from ansible_myelin._mitogen.link import INTERRUPTED, LinkRouter, MuxDied
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.scope import Scope
from ansible_myelin._wrapping import Function, around

Stack = list[dict[str, Any]]

_CONNECTIONS = "local connections"
_ENDING_SECONDS = 15.0


def is_local(stack: Stack) -> bool:
    """Later hops may only be `become`. A host that is reached through a local interpreter keeps Mitogen's own."""
    return stack[0]["method"] == "local" and all(hop.get("enable_lru") for hop in stack[1:])


def with_interpreter(stack: Stack, number: int) -> Stack:
    """The mux tells connections apart by all of a hop's keys, and passes on only those that it knows."""
    return [{**stack[0], wire.INTERPRETER_KEY: number}, *stack[1:]]


class Turns:
    """The interpreters that one job holds at one mux."""

    def __init__(self, router: LinkRouter, scope: Scope) -> None:
        self._router = router
        self._scope = scope
        self._numbers: dict[bytes, int] = {}
        scope.at_end.append(self.give_back)
        scope.own.setdefault(INTERRUPTED, []).append(self._abandon)

    def connect(self, key: bytes, stack: Stack, lease: Callable[[Stack], Any]) -> Any:
        while True:
            if key not in self._numbers:
                self._numbers[key] = int(self._router.ask(wire.TAKE_INTERPRETER, key))
            number = self._numbers[key]
            try:
                answer = lease(with_interpreter(stack, number))
                if answer["context"] or answer["method_name"] != "local" or not self._may_take_another(key):
                    return answer
            except mitogen.core.CallError:
                if not self._may_take_another(key):
                    raise
            finally:
                self._tell(wire.INTERPRETER_READY, number)

    def _may_take_another(self, key: bytes) -> bool:
        """An extra interpreter that cannot start must not cost a task."""
        if may := bool(self._router.ask(wire.INTERPRETER_FAILED, str(self._numbers[key]).encode())):
            del self._numbers[key]
        return may

    def _tell(self, handle: int, number: int) -> None:
        self._router.send(self._router.mux_id, handle, str(number).encode())

    def give_back(self) -> None:
        """The mux ends an interpreter whose worker has gone without this."""
        while self._numbers:
            self._tell(wire.RETURN_INTERPRETER, self._numbers.popitem()[1])

    def _abandon(self) -> None:
        """The job has timed out. Its clean-up, and the next item of its loop, connect again."""
        numbers, self._numbers = self._numbers, {}
        mux = self._router.context_by_id(self._router.mux_id)
        # The timeout is the error to report, whatever happens here.
        with contextlib.suppress(MuxDied, mitogen.core.Error):
            for connection in self._scope.own.pop(_CONNECTIONS, ()):
                connection._put_connection()
            for number in numbers.values():
                mux.call_service_async(wire.CONTEXT_SERVICE, "abandon", number=number).get(_ENDING_SECONDS)
                self._tell(wire.RETURN_INTERPRETER, number)


def install() -> None:
    @around(ansible_mitogen.connection.Connection, "_connect_stack")
    def _(connect: Function, connection: Any, stack: Stack) -> None:
        connect(connection, stack)
        if (scope := scopes.current()) and is_local(stack):
            scope.own.setdefault(_CONNECTIONS, []).append(connection)
