"""Mitogen's services in the mux, made to agree with the native router."""

import contextlib
import logging
import os
import threading
import time
from collections.abc import Iterator
from typing import Any

import ansible_mitogen.services
import mitogen.core
import mitogen.service

from ansible_myelin import _native
from ansible_myelin._mitogen import wire
from ansible_myelin._mitogen.mux import abandoned
from ansible_myelin._mitogen.mux.interpreters import Interpreters, descriptors_are_short
from ansible_myelin._mitogen.mux.logins import LoginService
from ansible_myelin._mitogen.wire import is_local, with_interpreter
from ansible_myelin._patching import Function
from ansible_myelin._pool import limits

_log = logging.getLogger("ansible_mitogen.process")

_CLOSING_SECONDS = 10.0
# While it starts: both ends of its pipes, of a terminal, and of the pipe that reports a failed exec.
_DESCRIPTORS_TO_CONNECT = 12


def _for_workers(method: Function) -> Function:
    exposed: Function = mitogen.service.expose(mitogen.service.AllowParents())(method)
    return exposed


class ContextService(ansible_mitogen.services.ContextService):
    def __init__(self, pool: Any, native: _native.Router, interpreters: Interpreters) -> None:
        super().__init__(router=pool.router)
        self._native = native
        self._interpreters = interpreters
        interpreters.close = self._close_interpreter
        interpreters.end = lambda number: pool.defer(self._end_interpreter, number)
        # By interpreter: its context, then those for `become` that run under it, each with its pid.
        self._local: dict[int, dict[Any, int]] = {}
        # Interpreters that were told to close, and still hold their descriptors.
        self._closing: set[Any] = set()
        self._connecting: set[Any] = set()

    @classmethod
    def name(cls) -> Any:
        return ansible_mitogen.services.ContextService.name()

    def _connect(self, key: Any, spec: dict[str, Any], via: Any = None) -> Any:
        with self._room_to_connect(key) if via is None else contextlib.nullcontext():
            response = super()._connect(key, spec, via=via)
        context = response["context"]
        if (number := spec.get(wire.INTERPRETER_KEY)) is not None:
            self._local[number] = {context: self.router.stream_by_id(context.context_id).conn.proc.pid}
        elif via and (family := next((each for each in list(self._local.values()) if via in each), None)):
            family[context] = context.call(os.getpid)
        return response

    @contextlib.contextmanager
    def _room_to_connect(self, key: Any) -> Iterator[None]:
        """Extra local interpreters give way to a connection. It waits for them only if it might not fit."""
        self._connecting.add(key)
        try:
            deadline = time.monotonic() + _CLOSING_SECONDS
            while descriptors_are_short() or not self._all_fit():
                will_make_room = self.router.broker.defer_sync(self._interpreters.shed) or self._closing
                if self._all_fit() or not will_make_room or time.monotonic() > deadline:
                    break
                time.sleep(0.02)
            yield
        finally:
            self._connecting.remove(key)

    def _all_fit(self) -> bool:
        return limits.free_descriptors() >= _DESCRIPTORS_TO_CONNECT + 3 * len(self._connecting)

    def _close_interpreter(self, number: int) -> None:
        with self._lock:
            if (context := next(iter(self._local.pop(number, ())), None)) in self._key_by_context:
                self._closing.add(context)
                self._shutdown_unlocked(context)

    def _on_context_disconnect(self, context: Any) -> None:
        self._closing.discard(context)
        for family in list(self._local.values()):
            # Its pid may be reused from now on.
            if context in family:
                family[context] = 0
        super()._on_context_disconnect(context)

    @_for_workers
    def abandon(self, number: int, msg: Any) -> None:
        """A job has timed out while it had this interpreter."""
        if not self.router.broker.defer_sync(lambda: self._interpreters.withdraw(number, msg.src_id)):
            _log.info("A local command that timed out runs on, since other tasks share its interpreter")
            return
        self._end_interpreter(number)

    def _end_interpreter(self, number: int) -> None:
        interpreter, *children = list(self._local.pop(number, {}).values()) or [0]
        if interpreter:
            abandoned.end(interpreter, [pid for pid in children if type(pid) is int and pid > 0])

    def _forget_context_unlocked(self, context: Any) -> None:
        # Mitogen drops, and never wakes, those who await a connection that is lost just as it is made.
        for latch in self._latches_by_key.get(self._key_by_context.get(context), ()):
            error = mitogen.core.ChannelError(self.disconnect_msg)
            latch.put((type(error), error, None))
        super()._forget_context_unlocked(context)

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
        numbers = list(self._local) if stack and is_local(stack) else []
        reset_one = super().reset
        return any([reset_one(stack), *(reset_one(with_interpreter(stack, number)) for number in numbers)])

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

    def _schedule_pending_unlocked(self, state: Any) -> None:
        """A file that cannot be read ends short, which its receiver reports. It would otherwise wait for the rest."""
        while True:
            try:
                super()._schedule_pending_unlocked(state)
            except OSError as error:
                sender, file = state.jobs.pop(0)
                _log.error("Cannot read %s: %s", file.name, error)
                sender.close()
                file.close()
            else:
                return


def add_to(pool: Any, native: _native.Router, interpreters: Interpreters) -> None:
    for service in (
        ContextService(pool, native, interpreters),
        FileService(router=pool.router),
        LoginService(pool.router, native),
        mitogen.service.PushFileService(router=pool.router),
        ansible_mitogen.services.ModuleDepService(pool.router),
    ):
        pool.add(service)
