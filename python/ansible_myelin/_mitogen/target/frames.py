"""What a worker, a login and an interpreter say to each other: a JSON header, then raw bytes.

Nothing is pickled, since each may have less privilege than the one before it.
"""

from __future__ import annotations

import json
import os
import struct
from typing import Any

# The handle in Mitogen's context that takes requests.
HANDLE = 220

# A reply's `refused`. Each means that nothing has run.
NEEDS_LIBRARY = "needs library"
NEEDS_PROOF = "needs proof of the password"
OUTDATED = "outdated"
CANNOT_START = "cannot start"
STEP_FAILED = "a step failed"
CANNOT_SERVE = "cannot serve"

_LENGTH = struct.Struct(">Q")


def pack(header: dict[str, Any], *blobs: bytes) -> bytes:
    parts = (json.dumps(header).encode(), *blobs)
    return b"".join(piece for part in parts for piece in (_LENGTH.pack(len(part)), part))


def unpack(frame: bytes) -> tuple[dict[str, Any], list[bytes]]:
    parts, start = [], 0
    while start < len(frame):
        (length,) = _LENGTH.unpack_from(frame, start)
        start += _LENGTH.size + length
        parts.append(frame[start - length : start])
    return json.loads(parts[0]), parts[1:]


def write_all(fd: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(fd, rest) :]


def write(fd: int, frame: bytes) -> None:
    write_all(fd, _LENGTH.pack(len(frame)) + frame)


def read(fd: int) -> bytes:
    return _read_exactly(fd, _LENGTH.unpack(_read_exactly(fd, _LENGTH.size))[0])


def _read_exactly(fd: int, length: int) -> bytes:
    pieces = []
    while length:
        pieces.append(os.read(fd, min(length, 1 << 20)))
        if not pieces[-1]:
            raise EOFError
        length -= len(pieces[-1])
    return b"".join(pieces)
