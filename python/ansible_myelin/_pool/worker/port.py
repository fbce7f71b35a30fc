"""A worker's end of its channel: get a job, put a result."""

import os
import pickle
import time
from collections.abc import Callable
from typing import NoReturn

from ansible_myelin import _native
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.jobs import Lane, Receipt, Signal, split_tag, tag_for
from ansible_myelin._pool.reasons import Reason
from ansible_myelin._pool.scope import Scope

# A frame's length has 32 bits, and a final result shares its frame with a verdict.
LARGEST_MESSAGE = (4 << 30) - (16 << 20)
_LIFELINE_SECONDS = 5


class Port:
    def __init__(self, writer: _native.Writer, receipt: Receipt, lane: Lane) -> None:
        self._writer = writer
        self.receipt = receipt
        self.lane = lane
        # In the fork lane: whether the job has left something for the exit to do.
        self.has_leftovers: Callable[[], bool] = lambda: False

    def get_job(self) -> tuple[int, bytes] | None:
        """The next job's ticket and description, or None when it is time to exit."""
        while True:
            signal, ticket, payload = self._receive()
            if signal == Signal.JOB:
                return ticket, payload
            if signal == Signal.STOP:
                return None

    def get_reply(self) -> bytes:
        while True:
            signal, _, payload = self._receive()
            if signal == Signal.REPLY:
                return payload

    def put_message(self, payload: bytes) -> None:
        scope = scopes.current()
        if scope is None:
            self._send(Signal.MESSAGE, 0, _within_limit(payload))
        elif not scope.muted:
            scope.note_effect()
            self._send(Signal.MESSAGE, scope.ticket, _within_limit(payload))

    def put_notice(self, payload: bytes) -> None:
        """A message about no job, which is never muted and is no effect."""
        self._send(Signal.MESSAGE, 0, payload)

    def put_waiting(self) -> None:
        """A job that was expected only to compute is about to wait for something else."""
        scope = scopes.required()
        scope.before_wait.remove(self.put_waiting)
        self._send(Signal.WAITING, scope.ticket, b"")

    def put_acting(self) -> None:
        """The job has its first effect, so it will not be handed back."""
        self._send(Signal.ACTING, scopes.required().ticket, b"")

    def await_turn(self) -> None:
        """Until the earlier jobs of this one's kind have ended."""
        self._send(Signal.TURN, scopes.required().ticket, b"")
        self.get_reply()

    def put_result(self, payload: bytes) -> None:
        """A reused worker holds the result until it knows whether it is fit for another job."""
        scope = scopes.required()
        # Nothing is left to run, in this lane or another.
        scope.before_first_effect.clear()
        scope.note_effect()
        scope.result = _within_limit(payload)
        if self.lane is Lane.FORK:
            if self.has_leftovers():
                scope.retire_because(Reason.LEFTOVERS)
            self.finish(scope)

    def finish(self, scope: Scope) -> None:
        if scope.wanted:
            # The job may have changed its worker on the way.
            wish = scope.wanted.lane, scope.wanted.reason, scope.verdict.retire
            self._send(Signal.RETURNED, scope.ticket, pickle.dumps(wish, 5))
            return
        if scope.timed_out:
            # Upstream abandons the command that took too long, and leaves it running.
            _native.end_descendants([(os.getpid(), scope.since)])
        self._send(Signal.FINAL, scope.ticket, pickle.dumps((scope.verdict, scope.result), 5))

    def _send(self, signal: Signal, ticket: int, payload: bytes) -> None:
        try:
            self._writer._send(tag_for(signal, ticket), payload)
        except ConnectionError:
            _await_lifeline()

    def _receive(self) -> tuple[int, int, bytes]:
        try:
            frame = self._writer._receive()
        except EOFError:
            _await_lifeline()
        assert frame is not None
        return *split_tag(frame[0]), frame[1]


def _within_limit(payload: bytes) -> bytes:
    if len(payload) > LARGEST_MESSAGE:
        raise ValueError(
            f"The result has {len(payload):,} bytes, and Myelin's limit is {LARGEST_MESSAGE:,}. "
            "Write the data to a file and fetch that."
        )
    return payload


def _await_lifeline() -> NoReturn:
    """The controller has gone. Exiting now would cut short the lifeline, which is cleaning up."""
    time.sleep(_LIFELINE_SECONDS)
    os._exit(1)
