"""Taking apart the script that Ansible builds for a Python module, so that a target gets each large part once."""

import hashlib
import re
from typing import NamedTuple

_LIBRARY = re.compile(rb"""\n(?:zip_data=|    ZIPDATA = )(b?("{3}|'))""")
# What differs from one call to the next. Each is a literal on a line of its own.
_VALUE = re.compile(
    rb"""^(params=|date_time=|secrets=| +ANSIBALLZ_PARAMS = (?=['"])| +zinfo\.date_time = (?=\())(.*[^,\n])""", re.M
)
# A debugger or a measure of coverage.
_EXTENSION = re.compile(rb"^extensions=(?!\{\},)|^ +import coverage$", re.M)


class Payload(NamedTuple):
    # Ansible's own text, in which names stand for the rest.
    wrapper: bytes
    values: list[bytes]
    # The zip of the module and what it imports, in base 64.
    library: bytes
    digest: str


# By length, since comparing costs less than hashing.
_digests: dict[int, tuple[bytes, str]] = {}


def _digest(library: bytes) -> str:
    known = _digests.get(len(library))
    if known is None or known[0] != library:
        known = _digests[len(library)] = library, hashlib.sha256(library).hexdigest()
    return known[1]


def take_apart(script: bytes) -> Payload | None:
    if not (start := _LIBRARY.search(script)) or (end := script.find(start[2], start.end())) < 0:
        return None
    library = script[start.end() : end]
    text = script[: start.start(1)] + b"_myelin_library" + script[end + len(start[2]) :]
    if b"\n_ANSIBALLZ_WRAPPER = True" not in text or _EXTENSION.search(text):
        return None
    values: list[bytes] = []

    def take(match: re.Match[bytes]) -> bytes:
        values.append(match[2])
        return b"%seval(_myelin_values[%d])" % (match[1], len(values) - 1)

    return Payload(_VALUE.sub(take, text), values, library, _digest(library))
