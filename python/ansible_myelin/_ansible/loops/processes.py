"""The job's side of its items' processes: starting them, hearing them, and passing on their output in order."""

import collections
import pickle
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ansible.utils.display import Display

from ansible_myelin import _native
from ansible_myelin._ansible.loops.item import Says
from ansible_myelin._insight.loops import Span
from ansible_myelin._pool import limits

_LONGEST_WAIT = 1.0


@dataclass
class Forked:
    position: int
    child: _native.Child
    since: int
    started: float
    # What it has said, but for its messages.
    said: dict[Says, Any] = field(default_factory=dict)
    output: list[bytes] = field(default_factory=list)
    status: int | None = None
    # The job's own messages about later items, which come before those of the next process.
    followed_by: list[bytes] = field(default_factory=list)


class Processes:
    def __init__(self, send: Callable[[bytes], None], on_exit: Callable[[Forked], None]) -> None:
        self._send, self._on_exit = send, on_exit
        self._queue: _native.ResultQueue | None = None
        self._running: dict[int, Forked] = {}
        # From the first whose output has not all been sent.
        self._line: collections.deque[Forked] = collections.deque()
        self.spans: list[Span] = []

    def __len__(self) -> int:
        return len(self._running)

    def put_message(self, payload: bytes) -> None:
        """One of the job's own."""
        (self._line[-1].followed_by.append if self._line else self._send)(payload)

    def fork(self, position: int) -> Forked | _native.Writer:
        """The new process gets its channel. Raises OSError if there is none, and then nothing of the item has run."""
        if self._queue is None:
            self._queue = _native.ResultQueue()
        writer, since, started = self._queue.writer(), _native.process_clock(), time.monotonic()
        try:
            with Display()._lock:
                child = _native.fork(f"myelin: item {position}")
        except OSError:
            writer._close()
            raise
        if child is None:
            return writer
        forked = self._running[writer._channel] = Forked(position, child, since, started)
        self._line.append(forked)
        self._queue._watch(writer._channel, child)
        writer._close()
        return forked

    def limit(self) -> str | None:
        """What leaves no room for another, if anything does. Those that run may not have started their commands yet."""
        room = min(limits.for_jobs(), limits.for_workers(len(self)))
        return room.cause if room.size <= len(self) else None

    def wait(self, timeout: float = _LONGEST_WAIT) -> None:
        """Once, for anything."""
        for channel, tag, payload in self._queue._poll(timeout) if self._queue and self._running else ():
            if (forked := self._running.get(channel)) is None:
                continue
            if tag is None:
                self._reap(channel, forked)
            elif tag == Says.MESSAGE and payload is not None:
                forked.output.append(payload)
            elif payload is not None:
                forked.said[Says(tag)] = pickle.loads(payload)
        self._pass_on()

    def wait_for_all(self) -> None:
        while self._running:
            self.wait()

    def _reap(self, channel: int, forked: Forked) -> None:
        if not forked.said.keys() & {Says.ITEM_RESULT, Says.TASK_RESULT}:
            # Until it is reaped, its process group can be nobody else's.
            _native.end_descendants([(forked.child.pid, forked.since)])
        forked.status = forked.child.wait()
        del self._running[channel]
        self.spans.append(Span(forked.position, forked.child.pid, forked.started, time.monotonic()))
        self._on_exit(forked)

    def _pass_on(self) -> None:
        while self._line:
            first = self._line[0]
            payloads, first.output = first.output, []
            if first.status is not None:
                payloads += self._line.popleft().followed_by
            for payload in payloads:
                self._send(payload)
            if first.status is None:
                return

    def close(self) -> None:
        """Kill any that still run, with their commands."""
        running, self._running = list(self._running.values()), {}
        for forked in running:
            forked.child._signal(signal.SIGSTOP)
        if running:
            _native.end_descendants([(forked.child.pid, forked.since) for forked in running])
        for forked in running:
            forked.child._signal(signal.SIGKILL)
            forked.child.wait()
        self._queue = None
