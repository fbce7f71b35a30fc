"""A timeline in the Chrome trace format."""

import json
import os
import time
from typing import Any

FORMAT_VERSION = 1
_END = b"\n]\n"
_MOST_TRACKS = 4096


class Trace:
    """Each write replaces the closing bracket, so the file is whole JSON whenever the run stops."""

    def __init__(self, path: str) -> None:
        self._fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NONBLOCK, 0o666)
        self._origin = time.monotonic()
        self._offset = 0
        # Where the last span of each track ends, with the track used longest ago first.
        self._ends: dict[tuple[int, int], int] = {}
        header = {"name": "myelin controller", "format_version": FORMAT_VERSION}
        self._write({"ph": "M", "name": "process_name", "pid": os.getpid(), "args": header})

    def add_job(self, *, host: str, task: str, lane: str, pid: int, track: int, started: float) -> None:
        if (pid, track) not in self._ends:
            self._write({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": "myelin worker"}})
        start, end = (round((moment - self._origin) * 1e6) for moment in (started, time.monotonic()))
        # A worker can get its next job before the last one is recorded, and viewers drop spans that overlap.
        start = max(start, self._ends.pop((pid, track), 0))
        self._ends[pid, track] = end
        if len(self._ends) > _MOST_TRACKS:
            del self._ends[next(iter(self._ends))]
        details = {"host": host, "task": task, "lane": lane}
        self._write(
            {"ph": "X", "name": task, "pid": pid, "tid": track, "ts": start, "dur": end - start, "args": details}
        )

    def _write(self, event: dict[str, Any]) -> None:
        text = (b",\n" if self._offset else b"[\n") + json.dumps(event).encode()
        if os.pwrite(self._fd, text + _END, self._offset) < len(text + _END):
            raise OSError("the disk is full")
        self._offset += len(text)
