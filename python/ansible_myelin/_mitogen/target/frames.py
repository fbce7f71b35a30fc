"""What a worker and a login say to each other: a JSON header, then raw bytes.

Nothing is pickled, since a target has less privilege than the controller.
"""

from __future__ import annotations

import json
import struct
from typing import Any

# The handle in Mitogen's context that takes requests. Each is answered at once with nothing, and later with its reply.
# An empty one only tests the connection.
HANDLE = 220

# A reply's `refused`. Each means that the command has not begun.
OUTDATED = "outdated"
STEP_FAILED = "a step failed"
# These are the names of fallbacks, which the mux gives too.
CANNOT_SERVE, CANNOT_START, SESSION = "CANNOT_SERVE", "CANNOT_START", "SESSION"
# This login has not begun the command, but the one that was asked before may have.
MAY_HAVE_BEGUN = "may have begun"

# A reply's `become`, if the wait for it was given up.
PROMPTED_AGAIN = "prompted again"
TIMED_OUT = "timed out"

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
