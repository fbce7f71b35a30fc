"""What one run did. Its fields are in a file with no name, and only an index of them is in memory."""

import collections
import json
import os
import re
import sys
import tempfile
from collections.abc import Iterable
from typing import NamedTuple

from ansible_myelin._comparison.fields import Digester, Field, Fields


class Subject(NamedTuple):
    """What an entry is about: a task's result, or something of the whole run, such as the recap."""

    # Equal for the same task in every run and on every host.
    identity: str
    title: str
    # "file:line"
    source: str = ""


class Entry(NamedTuple):
    subject: Subject
    host: str | None = None
    # From 1, for the result of one item of a loop.
    item: int | None = None
    # Whether its place among the host's entries counts.
    is_ordered: bool = False
    # "ok", "failed" and so on. Unlike a value, it is never secret.
    status: str | None = None
    # Whether a module or a command made it, and not one of the actions that stay on the controller.
    is_from_target: bool = False


class Key(NamedTuple):
    identity: str
    host: str | None
    item: int | None
    # A host can run a task many times.
    occurrence: int


class Stored(NamedTuple):
    entry: Entry
    digest: str
    offset: int
    length: int


def encode(digester: Digester, fields: Fields) -> tuple[str, bytes]:
    """A digest of all the fields, and the fields as one line."""
    return digester.digest(*(path + field.digest for path, field in fields.items())), json.dumps(fields).encode()


class Recording:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._occurrences: collections.Counter[tuple[str, str | None, int | None]] = collections.Counter()
        self._subjects: dict[Subject, Subject] = {}
        self.entries: dict[Key, Stored] = {}

    def close(self) -> None:
        self._file.close()

    def add(self, entry: Entry, digest: str, fields: bytes) -> None:
        subject = self._subjects.setdefault(entry.subject, entry.subject)
        entry = entry._replace(subject=subject, host=entry.host and sys.intern(entry.host))
        place = (subject.identity, entry.host, entry.item)
        self._occurrences[place] += 1
        self.entries[Key(*place, self._occurrences[place])] = Stored(entry, digest, self._file.tell(), len(fields))
        self._file.write(fields)
        self._file.flush()

    def add_lines(self, digester: Digester, title: str, lines: Iterable[str], *, are_secret: bool = False) -> None:
        """Hosts print side by side, so order does not count. Lines that begin with the same words are paired."""
        for line in sorted(lines):
            words = re.findall(r"(?<!\S)[A-Za-z][a-z]+(?!\S)", line)[:3]
            fields = digester.fields(line, (lambda _: False) if are_secret else None)
            self.add(Entry(Subject(digester.digest(title, *words), title)), *encode(digester, fields))

    def fields(self, key: Key) -> Fields:
        stored = self.entries[key]
        line = os.pread(self._file.fileno(), stored.length, stored.offset)
        return {path: Field(*field) for path, field in json.loads(line).items()}
