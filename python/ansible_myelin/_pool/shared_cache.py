"""Bytes that one process has worked out, for the controller and all its children, whenever they were forked."""

import contextlib
import fcntl
import os
import struct
import zlib

from ansible_myelin._pool.journal import unnamed_file

# The lengths of the key and of the value, and a checksum of both.
_HEADER = struct.Struct("III")
# Past this nothing more is kept.
_MOST_BYTES = 64 << 20


class SharedCache:
    """A file that only grows, so no process ever waits for another. A key's last value is the one that counts."""

    def __init__(self) -> None:
        self._file = unnamed_file("myelin-cache")
        fcntl.fcntl(self._file, fcntl.F_SETFL, os.O_APPEND)
        # Where each value is in the file. A fork starts with its parent's index.
        self._index: dict[bytes, tuple[int, int]] = {}
        self._indexed = 0

    def get(self, key: bytes) -> bytes | None:
        if key not in self._index:
            self.catch_up()
        place = self._index.get(key)
        return place and os.pread(self._file.fileno(), *place)

    def put(self, key: bytes, value: bytes) -> None:
        if self._indexed < _MOST_BYTES:
            # With no room, each process works the value out for itself.
            with contextlib.suppress(OSError):
                self._file.write(_HEADER.pack(len(key), len(value), zlib.crc32(key + value)) + key + value)

    def catch_up(self) -> None:
        """Index the new records, stopping at one that its writer has not finished, or never will."""
        descriptor, start = self._file.fileno(), self._indexed
        while len(header := os.pread(descriptor, _HEADER.size, start)) == _HEADER.size:
            key_size, value_size, checksum = _HEADER.unpack(header)
            start += _HEADER.size
            record = os.pread(descriptor, min(key_size + value_size, _MOST_BYTES), start)
            if len(record) != key_size + value_size or zlib.crc32(record) != checksum:
                return
            self._index[record[:key_size]] = value_size, start + key_size
            self._indexed = start = start + len(record)
