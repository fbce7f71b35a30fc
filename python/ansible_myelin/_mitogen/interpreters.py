"""Sharing out local interpreters, in the mux.

Mitogen runs every task that is delegated to localhost in one interpreter, one after another. More interpreters are
started here, but only while jobs are really being kept waiting, since each is slow to start and stays.
"""

import collections
from dataclasses import dataclass, field
from typing import Any

import mitogen.core

from ansible_myelin._mitogen import wire

_PATIENCE = 0.2
_GROWTH = 4
_KEY_LENGTH = 32


@dataclass
class _Group:
    """The interpreters for one set of connection settings."""

    size: int = 1
    free: list[int] = field(default_factory=lambda: [0])
    starting: set[int] = field(default_factory=lambda: {0})
    # Each interpreter in use, and the context id of the worker that has it.
    holders: dict[int, int] = field(default_factory=dict)
    waiting: collections.deque[tuple[float, Any]] = field(default_factory=collections.deque)
    all_started_at: float = 0.0
    timer: Any = None


class Interpreters:
    """Runs on the broker's thread."""

    def __init__(self, router: Any) -> None:
        self._router = router
        self._groups: dict[bytes, _Group] = collections.defaultdict(_Group)
        self._known_workers: set[int] = set()
        for handle, handler in (
            (wire.TAKE_INTERPRETER, self._on_take),
            (wire.INTERPRETER_READY, self._on_ready),
            (wire.RETURN_INTERPRETER, self._on_return),
        ):
            router.add_handler(
                lambda message, handler=handler: message.is_dead or handler(message),
                handle,
                policy=mitogen.core.has_parent_authority,
            )

    @property
    def most(self) -> int:
        return max((group.size for group in list(self._groups.values())), default=1)

    def _on_take(self, message: Any) -> None:
        worker = message.src_id
        if worker not in self._known_workers:
            self._known_workers.add(worker)
            mitogen.core.listen(self._router.stream_by_id(worker), "disconnect", lambda: self._on_worker_gone(worker))
        group = self._groups[message.data]
        group.waiting.append((mitogen.core.now(), message))
        self._hand_out(group)

    def _parse(self, message: Any) -> tuple[_Group, int]:
        return self._groups[message.data[:_KEY_LENGTH]], int(message.data[_KEY_LENGTH:])

    def _on_ready(self, message: Any) -> None:
        group, number = self._parse(message)
        if number in group.starting:
            self._note_started(group, number)
            self._hand_out(group)

    def _on_return(self, message: Any) -> None:
        group, number = self._parse(message)
        if group.holders.get(number) == message.src_id:
            self._free(group, number)
            self._hand_out(group)

    def _on_worker_gone(self, worker: int) -> None:
        self._known_workers.discard(worker)
        for group in self._groups.values():
            group.waiting = collections.deque(entry for entry in group.waiting if entry[1].src_id != worker)
            for number in [number for number, holder in group.holders.items() if holder == worker]:
                self._free(group, number)
            self._hand_out(group)

    def _note_started(self, group: _Group, number: int) -> None:
        group.starting.remove(number)
        group.all_started_at = mitogen.core.now()

    def _free(self, group: _Group, number: int) -> None:
        del group.holders[number]
        group.free.append(number)
        if number in group.starting:
            self._note_started(group, number)

    def _hand_out(self, group: _Group) -> None:
        if group.timer:
            group.timer.cancel()
            group.timer = None
        while group.waiting and group.free:
            _, message = group.waiting.popleft()
            number = group.free.pop()
            group.holders[number] = message.src_id
            message.reply(mitogen.core.Message(data=str(number).encode(), enc=mitogen.core.Message.ENC_BIN))
        if group.waiting and not group.starting:
            due = max(group.waiting[0][0], group.all_started_at) + _PATIENCE
            group.timer = self._router.broker.timers.schedule(due, lambda: self._grow(group))

    def _grow(self, group: _Group) -> None:
        group.timer = None
        added = range(group.size, group.size + min(len(group.waiting), group.size * (_GROWTH - 1)))
        group.size += len(added)
        group.free += added
        group.starting.update(added)
        self._hand_out(group)
