"""What belongs to the job that the calling code is part of."""

import contextvars
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from ansible_myelin import _native
from ansible_myelin._pool.jobs import Lane, Verdict
from ansible_myelin._pool.reasons import Reason
from ansible_myelin._pool.transports import Fallback


class HandedBack(BaseException):
    """Unwinds a job that has done nothing yet, so that it can start in another lane."""


class Meter(Protocol):
    def note_wait(self) -> None: ...
    def cost(self) -> object: ...


class Scope:
    def __init__(self, ticket: int, lane: Lane, position: int = 0) -> None:
        self.ticket = ticket
        self.lane = lane
        # How many of the journal's entries the job sees.
        self.position = position
        self.since = _native.process_clock()
        # Private versions of things that upstream keeps once for each process.
        self.own: dict[object, Any] = {}
        self.at_end: list[Callable[[], object]] = []
        self.result: bytes | None = None
        self.failure: str | None = None
        self.unvetted: set[str] = set()
        self.files: list[str] = []
        self.on_wait: Callable[[], object] | None = None
        self.meter: Meter | None = None
        self.has_effects = False
        # Called last first. Any of them can still hand the job back.
        self.before_first_effect: list[Callable[[], object]] = []
        self.waited = False
        self.tainted = False
        self.retire: Reason | None = None
        self.timed_out = False
        self.muted = False
        self.wanted_lane: Lane | None = None
        self.wanted_because: Reason | None = None
        self.transport: str | Fallback | None = None

    def taint(self, reason: Reason) -> None:
        """The job has changed its process, or may have."""
        self.tainted = True
        self.retire_because(reason)

    def retire_because(self, reason: Reason) -> None:
        self.retire = self.retire or reason

    def hand_back(self, lane: Lane, reason: Reason | None = None) -> None:
        """Move to `lane`, unless running the job again could repeat something."""
        if not self.has_effects:
            # Recorded as well as raised, in case code on the way out catches everything.
            self.wanted_lane, self.wanted_because = lane, reason
            raise HandedBack

    def note_effect(self) -> None:
        """The job is about to do something that can be seen from outside it."""
        if self.wanted_lane:
            raise HandedBack
        while self.before_first_effect:
            self.before_first_effect.pop()()
        self.has_effects = True

    def note_wait(self) -> None:
        """The job is about to wait for something, which its task did not show."""
        self.waited = True
        if self.meter:
            self.meter.note_wait()
        tell, self.on_wait = self.on_wait, None
        if tell:
            tell()

    @property
    def has_fallen_back(self) -> bool:
        return isinstance(self.transport, Fallback)

    def note_transport(self, name: str) -> None:
        self.transport = self.transport or name

    def note_fallback(self, why: Fallback) -> None:
        """A job counts as stock's if any part of it fell back, for the first reason."""
        if not self.has_fallen_back:
            self.transport = why

    def verdict(self) -> Verdict:
        unvetted = tuple(sorted(self.unvetted))
        files = tuple(self.files)
        cost = self.meter and self.meter.cost()
        return Verdict(self.retire, self.tainted, self.waited, unvetted, self.failure, files, cost, self.transport)


_of_thread: contextvars.ContextVar[Scope | None] = contextvars.ContextVar("myelin_scope", default=None)
# Threads that a job starts have no scope of their own. Where a process runs one job, they are that job's.
_of_process: Scope | None = None


def current() -> Scope | None:
    """None in the controller and between jobs."""
    return _of_process or _of_thread.get()


def required() -> Scope:
    scope = _of_process or _of_thread.get()
    if scope is None:
        raise RuntimeError("no job is running here")
    return scope


@contextmanager
def entered(scope: Scope) -> Iterator[None]:
    global _of_process
    token = _of_thread.set(scope)
    _of_process = None if scope.lane is Lane.THREAD else scope
    try:
        yield
    finally:
        _of_process = None
        _of_thread.reset(token)
