"""A timeline in the Chrome trace format."""

import itertools
import json
import logging
import os
import time
from typing import Any

from ansible_myelin._insight import files
from ansible_myelin._insight.loops import Span

FORMAT_VERSION = 1
_END = b"\n]\n"
_MOST_TRACKS = 4096
_log = logging.getLogger(__name__)


class Trace:
    """Each write replaces the closing bracket, so the file is whole JSON whenever the run stops."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._origin = time.monotonic()
        self._fd: int | None = None
        os.register_at_fork(after_in_child=self._leave_to_parent)
        self._begin()

    def _leave_to_parent(self) -> None:
        """A child that runs plays of its own begins a trace of its own."""
        if self._fd is not None:
            os.close(self._fd)
            self._fd = None

    def _begin(self) -> None:
        stem, extension = os.path.splitext(self._path)
        # Runs in several containers can share a folder and a pid.
        others = (f"{stem}.{number}{extension}" for number in itertools.count(os.getpid()))
        self._fd = files.claim(self._path)
        while self._fd is None:
            self._fd = files.claim(path := next(others))
            _log.debug("another run is writing %s, so the trace goes to %s", self._path, path)
        self._offset = 0
        # Where the last span of each track ends, with the track used longest ago first.
        self._ends: dict[tuple[int, int], int] = {}
        header = {"name": "myelin controller", "format_version": FORMAT_VERSION}
        self._write({"ph": "M", "name": "process_name", "pid": os.getpid(), "args": header})

    def add_job(
        self,
        *,
        host: str,
        task: str,
        lane: str,
        pid: int,
        track: int,
        started: float,
        details: dict[str, str] | None = None,
    ) -> None:
        if self._fd is None:
            self._begin()
        if (pid, track) not in self._ends:
            self._write({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": "myelin worker"}})
        start, end = (round((moment - self._origin) * 1e6) for moment in (started, time.monotonic()))
        # A worker can get its next job before the last one is recorded, and viewers drop spans that overlap.
        start = max(start, self._ends.pop((pid, track), 0))
        self._ends[pid, track] = end
        if len(self._ends) > _MOST_TRACKS:
            del self._ends[next(iter(self._ends))]
        details = {"host": host, "task": task, "lane": lane, **(details or {})}
        self._write(
            {"ph": "X", "name": task, "pid": pid, "tid": track, "ts": start, "dur": end - start, "args": details}
        )

    def add_item(self, span: Span, *, host: str, task: str, pid: int) -> None:
        """On a track of its own, under the worker `pid`. Its phases are B and E, since each X is a job."""
        if self._fd is None:
            self._begin()
        event = {"name": f"{task} [{span.position}]", "cat": "item", "pid": pid, "tid": span.pid}
        details = {"host": host, "task": task, "item": span.position}
        for phase, moment in (("B", span.started), ("E", span.ended)):
            self._write({"ph": phase, **event, "ts": round((moment - self._origin) * 1e6), "args": details})

    def _write(self, event: dict[str, Any]) -> None:
        assert self._fd is not None
        text = (b",\n" if self._offset else b"[\n") + json.dumps(event).encode()
        if os.pwrite(self._fd, text + _END, self._offset) < len(text + _END):
            raise OSError("the disk is full")
        self._offset += len(text)
