"""A loop's items side by side under Mitogen's strategy, whose interpreter on a target serves one call at a time."""

import contextlib
import os
from typing import Any

import mitogen.core
from ansible_mitogen.connection import CallChain

from ansible_myelin._mitogen.link import MuxDied
from ansible_myelin._mitogen.wire import Stack, is_local
from ansible_myelin._patching import Function, Need, PatchSet, Process, around
from ansible_myelin._pool import items
from ansible_myelin._pool import scope as scopes

_CONNECTION = "ansible_mitogen.connection:Connection."


class ItemInterpreters(PatchSet):
    name = "item_interpreters"
    need = Need.EVERYTHING
    processes = Process.WORKER
    uses = (_CONNECTION + "spawn_isolated_child",)
    relies_on = (_CONNECTION + "_connect_stack", _CONNECTION + "_put_connection")

    def __init__(self) -> None:
        # By the id of each shared context: the item's fork of it. An item may connect several times.
        self._forks: dict[int, Any] = {}
        self._shared: dict[Any, Any] = {}

    @around(_CONNECTION + "_connect_stack(stack)", "Each item calls a fork of the target's interpreter")
    def connect_to_fork(self, connect: Function, connection: Any, stack: Stack) -> None:
        connect(connection, stack)
        if items.current and items.current.follows_on_connection and connection._action:
            # Mitogen gives the interpreter as a fact only to a connection's first action.
            connection._action._discovered_interpreter_key = None
        # The mux starts more local interpreters by itself.
        if items.current and not is_local(stack):
            shared = self._shared[connection] = connection.context
            if shared.context_id not in self._forks:
                fork = self._forks[shared.context_id] = connection.spawn_isolated_child()
                scopes.required().at_end.append(lambda: _end(fork))
            connection.context = self._forks[shared.context_id]
            connection.chain = CallChain(connection, connection.context, pipelined=True)

    @around(_CONNECTION + "_put_connection", "The mux is given back the context that it gave")
    def put_shared(self, put: Function, connection: Any) -> None:
        if connection in self._shared:
            connection.context = self._shared.pop(connection)
        put(connection)

    @around("ansible_mitogen.planner:invoke", "Later items wait until the first has found the interpreter")
    def note_under_way(self, invoke: Function, *args: Any, **kwargs: Any) -> Any:
        if items.current:
            items.current.note_under_way()
        return invoke(*args, **kwargs)


def _end(fork: Any) -> None:
    with contextlib.suppress(MuxDied, mitogen.core.Error):
        if not scopes.required().timed_out:
            # Mitogen writes and removes files without waiting for a reply.
            fork.call(os.getpid)
        fork.shutdown()
