"""A worker's calls to the mux's services, without those whose answers have not changed.

Answers are posted with the native router, which drops them when their context goes. A new mux starts with none,
and gets a new link.
"""

import hashlib
import json
import struct
from collections.abc import Callable
from typing import Any

import mitogen.core
import mitogen.parent

from ansible_myelin import _native
from ansible_myelin._mitogen import wire
from ansible_myelin._mitogen.link import LinkRouter, MuxDied
from ansible_myelin._mitogen.worker.local_turns import Turns
from ansible_myelin._patching import Function
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.jobs import Lane
from ansible_myelin._pool.scope import Scope

_MOST_REMEMBERED = 100_000
_encode = json.JSONEncoder(default=lambda value: ["bytes", bytes.hex(value)], check_circular=False).encode


def _digest(value: Any) -> bytes:
    return hashlib.sha256(_encode(value).encode()).digest()


class MuxContext(mitogen.parent.Context):
    router: LinkRouter

    def __init__(self, router: LinkRouter, reconnect: Callable[[], "MuxContext"]) -> None:
        super().__init__(router, router.mux_id)
        self._reconnect = reconnect
        self._scans: dict[tuple[Any, ...], Any] = {}
        self._pushed: set[tuple[Any, ...]] = set()

    def call_service(self, service_name: str, method_name: str, **kwargs: Any) -> Any:
        scope = scopes.current()
        shortcut = self._SHORTCUTS.get((service_name, method_name))
        if scope is None or shortcut is None:
            return super().call_service(service_name, method_name, **kwargs)
        return shortcut(
            self, scope, lambda **changes: self._call(service_name, method_name, kwargs | changes), **kwargs
        )

    def _call(self, service_name: str, method_name: str, kwargs: dict[str, Any]) -> Any:
        return self.call_service_async(service_name, method_name, **kwargs).get()

    def _post(self, context_id: int, key: bytes, notice: bytes) -> None:
        self.router.send(self.context_id, _native.Router.POST, struct.pack(">LL", context_id, len(key)) + key + notice)

    def _unpickle(self, notice: bytes) -> Any:
        return mitogen.core.Message(data=notice, router=self.router).unpickle()

    def _get_context(self, scope: Scope, call: Function, stack: list[dict[str, Any]]) -> Any:
        try:
            return self._connect(scope, call, stack)
        except MuxDied:
            # Nothing has run on a target yet, so this is safe to repeat with the next mux.
            successor = self._reconnect()
            return successor._connect(
                scope, lambda **changes: successor._call(wire.CONTEXT_SERVICE, "get", changes), stack
            )

    def _connect(self, scope: Scope, call: Function, stack: list[dict[str, Any]]) -> Any:
        if not wire.is_local(stack):
            return self._lease(scope, call, stack)
        if (Turns, self) not in scope.own:
            scope.own[Turns, self] = Turns(self.router, scope)
        # An interpreter for `become` is a child of the first hop's, and goes with it.
        return scope.own[Turns, self].connect(_digest(stack[0]), stack, lambda own: self._lease(scope, call, own))

    def _lease(self, scope: Scope, call: Function, stack: list[dict[str, Any]]) -> Any:
        key = _digest(stack)
        notice = self.router.ask(_native.Router.LEASE, key)
        reply = None if notice else call(stack=stack)
        answer = reply.unpickle() if reply else self._unpickle(notice)
        if context := answer["context"]:
            if reply:
                self._post(context.context_id, key, reply.data)
            if self not in scope.own:
                scope.own[self] = []
                # Some releases connect for each item of a loop, and let go only once.
                scope.at_end.append(lambda: self._let_go_of_all(scope))
            scope.own[self].append((context, bool(notice)))
        return answer

    def _put_context(self, scope: Scope, call: Function, context: Any) -> None:
        holder = context.router.mux
        for held in scope.own.get(holder, ()):
            if held[0] is context:
                scope.own[holder].remove(held)
                holder._let_go(*held)
                break
        # A fork exits without running its scope's last actions.
        if scope.lane is Lane.FORK and (turns := scope.own.get((Turns, holder))):
            turns.give_back()

    def _let_go_of_all(self, scope: Scope) -> None:
        for held in scope.own[self]:
            self._let_go(*held)

    def _let_go(self, context: Any, is_lease: bool) -> None:
        if is_lease:
            self.router.send(self.context_id, _native.Router.RELEASE, context.context_id.to_bytes(4))
        else:
            self.call_service_async(wire.CONTEXT_SERVICE, "put", context=context).close()

    def _scan_module(self, scope: Scope, call: Function, module_name: str, search_path: Any, **_: Any) -> Any:
        # The mux keeps its answer under the same key, for good.
        question = (module_name, *search_path)
        if question not in self._scans:
            key = _digest(["scan", question])
            if not (notice := self.router.ask(_native.Router.READ, key)):
                reply = call()
                reply.unpickle()
                self._post(self.context_id, key, notice := reply.data)
            self._scans[question] = self._unpickle(notice)
        return self._scans[question]

    def _push_files(self, scope: Scope, call: Function, context: Any, paths: list[str], **_: Any) -> None:
        # A context keeps the files that it was sent, and its id is never used again.
        request = (context.context_id, *paths)
        if request in self._pushed:
            return
        key = _digest(["push", request])
        if not self.router.ask(_native.Router.READ, key):
            call().unpickle()
            self._post(context.context_id, key, b"done")
        if len(self._pushed) > _MOST_REMEMBERED:
            self._pushed.clear()
        self._pushed.add(request)

    _SHORTCUTS: dict[tuple[str, str], Function] = {  # noqa: RUF012
        (wire.CONTEXT_SERVICE, "get"): _get_context,
        (wire.CONTEXT_SERVICE, "put"): _put_context,
        ("ansible_mitogen.services.ModuleDepService", "scan"): _scan_module,
        ("mitogen.service.PushFileService", "propagate_paths_and_modules"): _push_files,
    }
