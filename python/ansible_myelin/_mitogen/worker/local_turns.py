"""A job's turn at a local interpreter, in its worker. `interpreters` is the mux's side."""

import contextlib
from collections.abc import Callable
from typing import Any

import mitogen.core

from ansible_myelin._mitogen import wire
from ansible_myelin._mitogen.link import INTERRUPTED, LinkRouter, MuxDied
from ansible_myelin._mitogen.wire import Stack, is_local, with_interpreter
from ansible_myelin._patching import Function, Need, PatchSet, Process, around
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.scope import Scope

_CONNECTION = "ansible_mitogen.connection:Connection."
_CONNECTIONS = "local connections"
_ENDING_SECONDS = 15.0


class Turns:
    """The interpreters that one job holds at one mux."""

    def __init__(self, router: LinkRouter, scope: Scope) -> None:
        self._router = router
        self._numbers: dict[bytes, int] = {}
        scope.at_end.append(self.give_back)
        scope.own.setdefault(Turns, []).append(self)
        scope.own[INTERRUPTED] = lambda: self._abandon_all(scope)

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

    @staticmethod
    def _abandon_all(scope: Scope) -> None:
        """The job has timed out. Its clean-up, and the next item of its loop, connect again."""
        # First, and at every mux, since closing a connection would give back an interpreter that is still busy.
        held = {turns: turns._numbers for turns in scope.own[Turns]}
        for turns in held:
            turns._numbers = {}
        for connection in scope.own.pop(_CONNECTIONS, ()):
            # The timeout is the error to report, whatever happens here.
            with contextlib.suppress(MuxDied, mitogen.core.Error):
                connection._put_connection()
        for turns, numbers in held.items():
            turns._abandon(numbers)

    def _abandon(self, numbers: dict[bytes, int]) -> None:
        mux = self._router.context_by_id(self._router.mux_id)
        with contextlib.suppress(MuxDied, mitogen.core.Error):
            for number in numbers.values():
                mux.call_service_async(wire.CONTEXT_SERVICE, "abandon", number=number).get(_ENDING_SECONDS)
                self._tell(wire.RETURN_INTERPRETER, number)


class LocalConnections(PatchSet):
    name = "local_connections"
    need = Need.EVERYTHING
    processes = Process.WORKER
    relies_on = (_CONNECTION + "_connect_stack", _CONNECTION + "_put_connection")

    @around(_CONNECTION + "_connect_stack(stack)", "A timeout drops the job's local connections")
    def note_connection(self, connect: Function, connection: Any, stack: Stack) -> None:
        connect(connection, stack)
        if (scope := scopes.current()) and is_local(stack):
            scope.own.setdefault(_CONNECTIONS, []).append(connection)
