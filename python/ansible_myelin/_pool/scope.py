"""What belongs to the job that the calling code is part of."""

import contextvars
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from ansible_myelin import _native
from ansible_myelin._pool.jobs import Assignment, Lane, Verdict
from ansible_myelin._pool.reasons import Reason

_Note = TypeVar("_Note")


class HandedBack(BaseException):
    """Unwinds a job that has done nothing yet, so that it can start in another lane."""


class Scope:
    """What the pool needs to know of a job. Any other part keeps its own state in `own`, or in a `note`."""

    def __init__(self, ticket: int, lane: Lane, position: int = 0) -> None:
        self.ticket = ticket
        self.lane = lane
        # How many of the journal's entries the job sees.
        self.position = position
        self.since = _native.process_clock()
        self.own: dict[object, Any] = {}
        # Callbacks, each list run in reverse order. Those before the first effect can still hand the job back.
        self.before_first_effect: list[Callable[[], object]] = []
        self.before_wait: list[Callable[[], object]] = []
        self.at_end: list[Callable[[], object]] = []

        self.has_effects = self.timed_out = self.muted = False
        # The lane that the job is being handed back for.
        self.wanted: Assignment | None = None
        self.result: bytes | None = None
        self.verdict = Verdict()

    def note(self, kind: type[_Note]) -> _Note:
        """The job's one object of this class, which goes to the controller with its result."""
        notes = self.verdict.notes
        note: _Note = notes[kind] if kind in notes else notes.setdefault(kind, kind())
        return note

    def release(self) -> None:
        """Much of this refers back to the scope, so a job's variables would wait for the garbage collector."""
        for held in (self.own, self.before_first_effect, self.before_wait, self.at_end):
            held.clear()

    def taint(self, reason: Reason) -> None:
        """The job has changed its process, or may have."""
        self.verdict.tainted = True
        self.retire_because(reason)

    def retire_because(self, reason: Reason) -> None:
        self.verdict.retire = self.verdict.retire or reason

    def hand_back(self, lane: Lane, reason: Reason | None = None) -> None:
        """Move to `lane`, unless running the job again could repeat something."""
        if not self.has_effects:
            # Recorded as well as raised, in case code on the way out catches everything.
            self.wanted = Assignment(lane, reason)
            raise HandedBack

    def note_effect(self) -> None:
        """The job is about to do something that can be seen from outside it."""
        if self.wanted:
            raise HandedBack
        while self.before_first_effect:
            self.before_first_effect.pop()()
        self.has_effects = True

    def note_wait(self) -> None:
        """The job is about to wait for something, which its task did not show."""
        self.verdict.waited = True
        for action in self.before_wait[::-1]:
            action()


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
