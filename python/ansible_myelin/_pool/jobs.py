"""The types that pass between the pool and the code that gives it jobs."""

import dataclasses
import enum
import mmap
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

from ansible_myelin import _native
from ansible_myelin._pool.journal import Journal
from ansible_myelin._pool.reasons import Reason

_Note = TypeVar("_Note")


class Lane(enum.StrEnum):
    THREAD = "thread"
    PERSISTENT = "persistent"
    # Never chosen beforehand. A job is counted here when its worker must exit after it.
    RETIRE = "retire"
    FORK = "fork"


class Signal(enum.IntEnum):
    """The low byte of a frame's tag. The rest is the ticket of the job that it is about."""

    JOB = 1
    REPLY = 2
    STOP = 3
    MESSAGE = 4
    FINAL = 5
    RETURNED = 6
    WAITING = 7
    TURN = 8
    ACTING = 9


def tag_for(signal: Signal, ticket: int = 0) -> int:
    return ticket << 8 | signal


def split_tag(tag: int) -> tuple[int, int]:
    return tag & 0xFF, tag >> 8


class Receipt:
    """The ticket of the last job that a worker began, in memory that the controller can read after its death.

    This is how a job that never began is told from one that must not run again, at no cost in messages.
    """

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, 8)

    def sign(self, ticket: int) -> None:
        self._memory[:] = ticket.to_bytes(8)

    def covers(self, ticket: int) -> bool:
        return int.from_bytes(self._memory) >= ticket


class Start(NamedTuple):
    """What a worker is forked with."""

    writer: _native.Writer
    receipt: Receipt
    lane: Lane
    # Its first job's ticket, and what that job's `inherited` gave.
    ticket: int
    inherited: Any
    # How many of the journal's entries it has by the fork.
    position: int


# A worker's whole life. The controller is given it, and so imports none of the worker's code.
WorkerMain = Callable[[Start], None]


@dataclasses.dataclass
class Verdict:
    """What a worker says about a job along with its result."""

    # Why the worker takes no more jobs: what this one left behind.
    retire: Reason | None = None
    # Whether the job changed its process, as the task's next job would too.
    tainted: bool = False
    waited: bool = False
    # Why there is no result, if there is none.
    failure: str | None = None
    # What other parts have to tell the controller, each under its own class. The pool only passes them on.
    notes: dict[type, Any] = dataclasses.field(default_factory=dict)

    def note(self, kind: type[_Note]) -> _Note:
        note: _Note = self.notes[kind] if kind in self.notes else kind()
        return note


class Assignment(NamedTuple):
    """Where a job runs."""

    lane: Lane
    # Why it is forked, if it is.
    reason: Reason | None = None
    # For a kept worker: the journal that it must be following, and the job in terms of that.
    journal: Journal | None = None
    description: bytes | None = None


class Job(ABC):
    """One task on one host, as the controller holds it."""

    # Equal for the jobs of one task, which tend to behave alike.
    kind: Hashable
    # Whether it will wait for something outside the controller. None if that depends on its variables.
    waits: bool | None
    # Whether its result comes after those of earlier jobs of its kind.
    is_ordered = False
    # Whether it will pause halfway, until the earlier jobs of its kind have ended.
    takes_turns = False

    # Set by the pool.
    lane = Lane.PERSISTENT
    # Why it is forked or retires its worker, if it does.
    reason: Reason | None = None
    ticket = 0
    worker_pid = 0
    started = 0.0
    is_on_thread = False

    @property
    def is_forked(self) -> bool:
        return self.lane is Lane.FORK

    @abstractmethod
    def assign(self, most_shared: Lane, needed: Assignment | None) -> Assignment:
        """Given what the process model allows, and the lane that jobs of its kind have turned out to need."""

    @abstractmethod
    def inherited(self) -> Any:
        """In a worker that has just been forked for this job: the controller's objects that it starts from."""


class Result(NamedTuple):
    job: Job | None
    payload: bytes | None
    # Set on a job's last result, which every job has exactly one of.
    verdict: Verdict | None = None


class NoWorkerError(Exception):
    """No job can run. This is not an OSError, which Ansible would swallow, and skip the task."""
