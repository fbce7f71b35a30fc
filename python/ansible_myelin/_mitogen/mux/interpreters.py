"""Sharing out local interpreters, in the mux.

Mitogen runs every task that is delegated to localhost in one interpreter, one after another. More interpreters are
started here, but only while jobs are really being kept waiting, since each is slow to start and stays. Where the
system's limits leave no room for more, jobs share those that there are, as they do under Mitogen alone.
"""

import collections
import functools
import itertools
import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import mitogen.core

from ansible_myelin._mitogen import wire
from ansible_myelin._mitogen.mux.containment import ending_mux_on_error
from ansible_myelin._pool import limits

_log = logging.getLogger("ansible_mitogen.process")

_PATIENCE = 0.2
_GROWTH = 4
# Its stream each way, its standard error, and one to spare.
_DESCRIPTORS_EACH = 4


@dataclass
class _Group:
    """The interpreters for one set of connection settings."""

    # Each interpreter, the oldest first, and the context ids of the workers whose jobs have it.
    holders: dict[int, list[int]] = field(default_factory=dict)
    free: list[int] = field(default_factory=list)
    starting: set[int] = field(default_factory=set)
    # These take no more jobs, and are closed after their last.
    leaving: set[int] = field(default_factory=set)
    waiting: collections.deque[tuple[float, Any]] = field(default_factory=collections.deque)
    all_started_at: float = 0.0
    may_grow: bool = True
    timer: Any = None

    @property
    def staying(self) -> list[int]:
        return [number for number in self.holders if number not in self.leaving]


def descriptors_are_short() -> bool:
    return limits.free_descriptors() * 4 < limits.descriptor_limit()


class Interpreters:
    """Runs on the broker's thread. No number is used twice.

    An error here ends the mux, since a half-made change to these tables could keep a job waiting for good.
    """

    # The first asks an idle interpreter to exit. The second ends a busy one, with its commands.
    close: Callable[[int], None]
    end: Callable[[int], None]

    def __init__(self, router: Any) -> None:
        self._router = router
        self._groups: dict[bytes, _Group] = collections.defaultdict(_Group)
        self._group_of: dict[int, _Group] = {}
        self._numbers = itertools.count(1)
        self._known_workers: set[int] = set()
        for handle, handler in (
            (wire.TAKE_INTERPRETER, self._on_take),
            (wire.INTERPRETER_READY, self._on_ready),
            (wire.INTERPRETER_FAILED, self._on_failed),
            (wire.RETURN_INTERPRETER, self._on_return),
        ):
            router.add_handler(functools.partial(_handle, handler), handle, policy=mitogen.core.has_parent_authority)

    @ending_mux_on_error()
    def shed(self) -> bool:
        """Give up all but one interpreter of each group. Say whether a job still has one of the others."""
        for group in self._groups.values():
            for number in group.staying[1:]:
                self._dismiss(group, number)
        return any(group.leaving for group in self._groups.values())

    @ending_mux_on_error()
    def withdraw(self, number: int, worker: int) -> bool:
        """Take an interpreter out of use, unless another job has it too."""
        group = self._group_of.get(number)
        if group is None or group.holders[number] != [worker]:
            return False
        self._forget(group, number)
        self._hand_out(group)
        return True

    def _on_take(self, message: Any) -> None:
        worker = message.src_id
        if worker not in self._known_workers:
            self._known_workers.add(worker)
            mitogen.core.listen(self._router.stream_by_id(worker), "disconnect", lambda: self._on_worker_gone(worker))
        group = self._groups[message.data]
        group.waiting.append((mitogen.core.now(), message))
        self._hand_out(group)

    def _on_ready(self, message: Any) -> None:
        number = int(message.data)
        if (group := self._group_of.get(number)) and number in group.starting:
            self._note_started(group, number)
            self._hand_out(group)

    def _on_failed(self, message: Any) -> None:
        """It could not start. The answer says whether the job should take another, or fail as in Mitogen alone."""
        number = int(message.data)
        group = self._group_of.get(number)
        is_extra = group is not None and group.staying[:1] != [number]
        if group and is_extra:
            group.may_grow = False
            self._dismiss(group, number)
            self._on_return(message)
        _answer(message, b"take another" if is_extra else b"")

    def _on_return(self, message: Any) -> None:
        number = int(message.data)
        if (group := self._group_of.get(number)) and message.src_id in group.holders[number]:
            self._let_go(group, number, message.src_id)
            self._hand_out(group)

    @ending_mux_on_error()
    def _on_worker_gone(self, worker: int) -> None:
        self._known_workers.discard(worker)
        for group in self._groups.values():
            group.waiting = collections.deque(entry for entry in group.waiting if entry[1].src_id != worker)
            for number, holders in list(group.holders.items()):
                # The worker died in mid-job, and the next job would wait behind its command.
                if holders == [worker]:
                    self._forget(group, number)
                    self.end(number)
                elif worker in holders:
                    group.leaving.add(number)
                    self._let_go(group, number, worker)
            self._hand_out(group)

    def _note_started(self, group: _Group, number: int) -> None:
        if number in group.starting:
            group.starting.remove(number)
            group.all_started_at = mitogen.core.now()

    def _let_go(self, group: _Group, number: int, worker: int) -> None:
        group.holders[number].remove(worker)
        self._note_started(group, number)
        if number in group.leaving:
            self._dismiss(group, number)
        elif not group.holders[number]:
            group.free.append(number)

    def _dismiss(self, group: _Group, number: int) -> None:
        if group.holders[number]:
            group.leaving.add(number)
        else:
            self._forget(group, number)
            self.close(number)

    def _forget(self, group: _Group, number: int) -> None:
        del group.holders[number], self._group_of[number]
        group.leaving.discard(number)
        self._note_started(group, number)
        if number in group.free:
            group.free.remove(number)

    def _add(self, group: _Group) -> None:
        number = next(self._numbers)
        self._group_of[number] = group
        group.holders[number] = []
        group.free.append(number)
        group.starting.add(number)

    def _give(self, group: _Group, number: int) -> None:
        _, message = group.waiting.popleft()
        group.holders[number].append(message.src_id)
        _answer(message, str(number).encode())

    def _hand_out(self, group: _Group) -> None:
        if group.timer:
            group.timer.cancel()
            group.timer = None
        if group.waiting and len(group.holders) == len(group.leaving):
            self._add(group)
        while group.waiting and group.free:
            self._give(group, group.free.pop())
        if group.waiting and not group.starting:
            due = max(group.waiting[0][0], group.all_started_at) + _PATIENCE
            group.timer = self._router.broker.timers.schedule(due, lambda: self._grow(group))

    def _grow(self, group: _Group) -> None:
        group.timer = None
        staying = group.staying
        if room := group.may_grow and self._room():
            for _ in range(min(len(group.waiting), len(staying) * (_GROWTH - 1), room)):
                self._add(group)
        else:
            # The holders may be waiting for these very jobs.
            _log.info("No room for another local interpreter: %d tasks share one with others", len(group.waiting))
            while group.waiting:
                self._give(group, min(staying, key=lambda number: len(group.holders[number])))
        self._hand_out(group)

    def _room(self) -> int:
        """Half of the descriptors, and half of what is free of the rest, are left for connections and workers."""
        starting = sum(len(group.starting) for group in self._groups.values())
        descriptors = limits.free_descriptors() - limits.descriptor_limit() // 2
        return max(0, min(descriptors // _DESCRIPTORS_EACH, limits.for_jobs().size // 2) - starting)


def _handle(handler: Callable[[Any], None], message: Any) -> None:
    if message.is_dead:
        return
    if message.handle != wire.TAKE_INTERPRETER and not (message.data.isdigit() and len(message.data) < 20):
        raise ValueError("a client has sent something other than an interpreter's number")
    with ending_mux_on_error():
        handler(message)


def _answer(message: Any, data: bytes) -> None:
    message.reply(mitogen.core.Message(data=data, enc=wire.RAW))
