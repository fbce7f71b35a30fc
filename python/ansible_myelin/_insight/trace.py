"""A timeline in the Chrome trace format."""

import json
import os
import time
from typing import Any

FORMAT_VERSION = 1
_END = b"\n]\n"


class Trace:
    """Each write replaces the closing bracket, so the file is whole JSON whenever the run stops."""

    def __init__(self, path: str) -> None:
        self._fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NONBLOCK, 0o666)
        self._origin = time.monotonic()
        self._offset = 0
        self._named: dict[tuple[int, int], None] = {}
        header = {"name": "myelin controller", "format_version": FORMAT_VERSION}
        self._write({"ph": "M", "name": "process_name", "pid": os.getpid(), "args": header})

    def add_job(self, *, host: str, task: str, lane: str, pid: int, track: int, started: float) -> None:
        self._name_track(pid, track)
        start, end = (round((moment - self._origin) * 1e6) for moment in (started, time.monotonic()))
        details = {"host": host, "task": task, "lane": lane}
        self._write(
            {"ph": "X", "name": task, "pid": pid, "tid": track, "ts": start, "dur": end - start, "args": details}
        )

    def _name_track(self, pid: int, track: int) -> None:
        if (pid, track) in self._named:
            return
        # Naming a track twice does no harm, so memory can stay bounded.
        if len(self._named) > 4096:
            self._named.clear()
        self._named[pid, track] = None
        self._write({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": "myelin worker"}})

    def _write(self, event: dict[str, Any]) -> None:
        text = (b",\n" if self._offset else b"[\n") + json.dumps(event).encode()
        if os.pwrite(self._fd, text + _END, self._offset) < len(text + _END):
            raise OSError("the disk is full")
        self._offset += len(text)
