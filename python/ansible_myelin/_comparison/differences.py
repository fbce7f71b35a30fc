"""Every way in which two recordings differ."""

import collections
from collections.abc import Iterator
from typing import NamedTuple

from ansible_myelin._comparison.fields import Field, Fields
from ansible_myelin._comparison.recording import Entry, Key, Recording, Stored

# These take the place of a field's path.
MISSING, EXTRA, STATUS, ORDER = "missing", "extra", "status", "order"
ABSENT = "(absent)"


class Difference(NamedTuple):
    key: Key
    entry: Entry
    path: str
    # Empty if it is the entry as a whole that differs.
    field: str
    # None if it may be secret.
    expected: str | None
    actual: str | None


def differences(expected: Recording, actual: Recording) -> Iterator[Difference]:
    for key in expected.entries | actual.entries:
        yield from in_entry(key, expected, actual)
    yield from in_order(expected, actual)


def in_entry(key: Key, expected: Recording, actual: Recording) -> Iterator[Difference]:
    one, other = expected.entries.get(key), actual.entries.get(key)
    if one and other:
        if one.entry.status != other.entry.status:
            yield Difference(key, one.entry, STATUS, "status", one.entry.status, other.entry.status)
        if one.digest != other.digest:
            for path, name, *shown in _in_fields(expected.fields(key), actual.fields(key)):
                yield Difference(key, one.entry, path, name, *shown)
    elif one:
        yield Difference(key, one.entry, MISSING, "", _in_brief(key, one, expected), ABSENT)
    elif other:
        yield Difference(key, other.entry, EXTRA, "", ABSENT, _in_brief(key, other, actual))


def _in_brief(key: Key, stored: Stored, recording: Recording) -> str | None:
    return stored.entry.status or recording.fields(key)[""].shown


def _in_fields(expected: Fields, actual: Fields) -> Iterator[tuple[str, str, str | None, str | None]]:
    def is_alike(path: str | None) -> bool:
        return path in expected and path in actual and expected[path].kind == actual[path].kind

    # A part that one side lacks says more than its parent's keys or length do.
    lone = {path: field for path, field in (expected | actual).items() if path not in expected or path not in actual}
    explained = {field.parent for field in lone.values() if is_alike(field.parent)}
    for path in expected | actual:
        one, other = expected.get(path), actual.get(path)
        if one and other:
            if one.digest != other.digest and path not in explained:
                name = one.name
                if one.kind == other.kind == "mapping":
                    name = f"{name}, order of keys".removeprefix(", ")
                yield path, name, *_shown(one, other)
        elif lone[path].parent in explained:
            yield path, lone[path].name, *_shown(one, other)


def _shown(*sides: Field | None) -> tuple[str | None, str | None]:
    """Neither value, if one may be secret."""
    is_secret = any(side and side.shown is None for side in sides)
    one, other = (ABSENT if side is None else None if is_secret else side.shown for side in sides)
    return one, other


def in_order(expected: Recording, actual: Recording) -> Iterator[Difference]:
    """For each host, the first of the entries that both have which is out of place."""

    def by_host(recording: Recording, other: Recording) -> dict[str | None, list[Key]]:
        keys = collections.defaultdict(list)
        for key, stored in recording.entries.items():
            if stored.entry.is_ordered and key in other.entries:
                keys[key.host].append(key)
        return keys

    others = by_host(actual, expected)
    for host, keys in by_host(expected, actual).items():
        for key, other in zip(keys, others[host], strict=True):
            if key != other:
                title = actual.entries[other].entry.subject.title
                yield Difference(key, expected.entries[key].entry, ORDER, "order", f"before {title}", "after it")
                break
