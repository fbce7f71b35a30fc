"""Differences, gathered by task and field. One cause often gives one on every host."""

import dataclasses
import os
import re

from ansible_myelin._comparison.differences import EXTRA, MISSING, Difference
from ansible_myelin._comparison.recording import Subject

MOST_FINDINGS = 1000


def file_and_line(subject: Subject) -> tuple[str | None, int | None]:
    file, _, line = subject.source.rpartition(":")
    return file.removeprefix(os.getcwd() + os.sep) or None, int(line) if line.isdigit() else None


@dataclasses.dataclass
class Finding:
    task: str
    file: str | None
    line: int | None
    # The field, item and values are those of the first difference.
    field: str | None
    item: int | None
    stock: str | None
    myelin: str | None
    hosts: dict[str, None] = dataclasses.field(default_factory=dict)
    count: int = 0


class Findings:
    def __init__(self) -> None:
        self._by_cause: dict[tuple[str, str], Finding] = {}
        self.count = 0

    def add(self, difference: Difference) -> None:
        self.count += 1
        entry = difference.entry
        field = re.sub(r"\[\d+\]|, line \d+$", "", difference.field)
        cause = (entry.subject.identity, difference.path if difference.path in (MISSING, EXTRA) else field)
        if cause not in self._by_cause:
            if len(self._by_cause) >= MOST_FINDINGS:
                return
            self._by_cause[cause] = Finding(
                entry.subject.title,
                *file_and_line(entry.subject),
                difference.field.removeprefix("result.") or None,
                entry.item,
                difference.expected,
                difference.actual,
            )
        finding = self._by_cause[cause]
        finding.count += 1
        if entry.host:
            finding.hosts[entry.host] = None

    def listed(self) -> list[Finding]:
        return list(self._by_cause.values())
