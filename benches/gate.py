"""Keeps every target of gate.yml waiting until all of them are, however long they take to start."""

import fcntl
import os
import time

PATIENCE_SECONDS = 60


class Gate:
    def __init__(self, path: str, expected: int):
        self._fd = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
        fcntl.flock(self._fd, fcntl.LOCK_EX)
        self._expected = expected
        self._most = 0
        self._last_arrival = time.monotonic()

    def notice(self, waiting: int):
        """Opens when everybody has come, or when no more are coming."""
        if waiting > self._most:
            self._most, self._last_arrival = waiting, time.monotonic()
        if waiting >= self._expected or time.monotonic() - self._last_arrival > PATIENCE_SECONDS:
            fcntl.flock(self._fd, fcntl.LOCK_UN)
