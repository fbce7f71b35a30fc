"""The controller's changes since a generation of workers began, written once for all of them."""

import os
import tempfile
from typing import IO, Any

from ansible_myelin._pool.reasons import Reason

# Where a payload is: its offset and its length.
Place = tuple[int, int]
# A topic, and whatever that topic's reader needs. Anything large is a Place, to be read only if a job wants it.
Entry = tuple[Any, ...]

# Past either of these, a fresh generation is cheaper than the journal.
_MOST_BYTES = 256 << 20
_MOST_ENTRIES = 200_000


def unnamed_file(label: str) -> IO[bytes]:
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create(label), "r+b", buffering=0)
    return tempfile.TemporaryFile(buffering=0)


class Journal:
    """Payloads live in a file with no name, which workers inherit; entries travel with each job."""

    def __init__(self) -> None:
        self._file = unnamed_file("myelin-journal")
        self._size = 0
        self.entries: list[Entry] = []
        # The estimated seconds that a worker needs to follow all entries.
        self.effort = 0.0
        # How many entries change shared objects in place, which cannot be done under running jobs.
        self.disruptions = 0
        self.closed_because: Reason | None = None

    @property
    def is_full(self) -> bool:
        return self._size > _MOST_BYTES or len(self.entries) > _MOST_ENTRIES

    def store(self, payload: bytes) -> Place:
        offset = self._size
        rest = memoryview(payload)
        while rest:
            written = os.pwrite(self._file.fileno(), rest, self._size)
            self._size += written
            rest = rest[written:]
        return offset, len(payload)

    def fetch(self, place: Place) -> bytes:
        offset, length = place
        payload = os.pread(self._file.fileno(), length, offset)
        while len(payload) < length:
            more = os.pread(self._file.fileno(), length - len(payload), offset + len(payload))
            if not more:
                raise EOFError("the journal is shorter than its entries say")
            payload += more
        return payload

    def close(self, reason: Reason | None) -> None:
        self.closed_because = reason
        self._file.close()
