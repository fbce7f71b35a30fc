"""Mitogen's services in the mux, made to agree with the native router."""

import threading
import time
from typing import Any

import ansible_mitogen.services
import mitogen.core
import mitogen.service

from ansible_myelin import _native
from ansible_myelin._mitogen.interpreters import Interpreters
from ansible_myelin._mitogen.shortcuts import with_interpreter
from ansible_myelin._pool import limits
from ansible_myelin._wrapping import Function

_CLOSING_SECONDS = 10.0


def _for_workers(method: Function) -> Function:
    exposed: Function = mitogen.service.expose(mitogen.service.AllowParents())(method)
    return exposed


class ContextService(ansible_mitogen.services.ContextService):
    def __init__(self, router: Any, native: _native.Router, interpreters: Interpreters) -> None:
        super().__init__(router=router)
        self._native = native
        self._interpreters = interpreters

    @classmethod
    def name(cls) -> Any:
        return ansible_mitogen.services.ContextService.name()

    def _shutdown_unlocked(self, context: Any, *args: Any, **kwargs: Any) -> None:
        # Before the context hears of it, so that no worker is sent to one that is closing.
        self._native.condemn(context.context_id)
        for child, via in list(self._via_by_context.items()):
            if via == context:
                self._native.condemn(child.context_id)
        super()._shutdown_unlocked(context, *args, **kwargs)

    def _update_lru_unlocked(self, new_context: Any, spec: Any, via: Any) -> None:
        """Mitogen evicts only a context that nobody refers to, and a lease is a reference."""
        candidates = self._lru_by_via.get(via, [])
        if len(candidates) < self.max_interpreters:
            candidates = []
        leases = {context: self._native.withdraw(context.context_id) for context in candidates}
        self._count(leases, +1)
        try:
            super()._update_lru_unlocked(new_context, spec, via)
        finally:
            self._count(leases, -1)

    def _count(self, leases: dict[Any, int], sign: int) -> None:
        for context in leases.keys() & self._refs_by_context.keys():
            self._refs_by_context[context] += sign * leases[context]

    @_for_workers
    def reset(self, stack: list[dict[str, Any]]) -> bool:
        copies = self._interpreters.most if stack and stack[0]["method"] == "local" else 1
        reset_one = super().reset
        return any([reset_one(with_interpreter(stack, number)) for number in range(copies)])  # noqa: C419

    @_for_workers
    def make_room(self) -> None:
        """Between batches: close every connection if they hold half of the descriptors. Those still needed reopen."""
        if _native.open_descriptors() * 2 < limits.descriptor_limit():
            return
        closed = []
        for context in list(self._key_by_context):
            closed.append(threading.Event())
            mitogen.core.listen(context, "disconnect", closed[-1].set)
        self.shutdown_all()
        deadline = time.monotonic() + _CLOSING_SECONDS
        for event in closed:
            event.wait(max(0.0, deadline - time.monotonic()))

    @_for_workers
    def frames_forwarded(self) -> int:
        return self._native.forwarded()


class FileService(mitogen.service.FileService):
    """Each piece costs the mux a message and an acknowledgement in Python, so the pieces are larger."""

    IO_SIZE = 1 << 20
    window_size_bytes = 3 << 20

    @classmethod
    def name(cls) -> Any:
        return mitogen.service.FileService.name()


def add_to(pool: Any, native: _native.Router, interpreters: Interpreters) -> None:
    for service in (
        ContextService(pool.router, native, interpreters),
        FileService(router=pool.router),
        mitogen.service.PushFileService(router=pool.router),
        ansible_mitogen.services.ModuleDepService(pool.router),
    ):
        pool.add(service)
