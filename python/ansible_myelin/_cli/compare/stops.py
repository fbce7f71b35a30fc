"""Where a run ended early for its hosts."""

import dataclasses
from typing import NamedTuple

from ansible_myelin._cli.compare.findings import file_and_line
from ansible_myelin._comparison.recording import Subject


class Failure(NamedTuple):
    subject: Subject
    # "failed" or "unreachable".
    status: str
    # None if it may be secret.
    message: str | None


@dataclasses.dataclass
class Stop:
    # As a failure's, or "error" if an error that belongs to no result ended the whole run.
    status: str
    # That of the first host.
    message: str | None
    task: str | None = None
    file: str | None = None
    line: int | None = None
    hosts: list[str] = dataclasses.field(default_factory=list)


def by_task(failures: dict[str, Failure]) -> list[Stop]:
    """`failures` is by host. The task that stopped most hosts is first."""
    stops: dict[tuple[str, str], Stop] = {}
    for host, (subject, status, message) in sorted(failures.items()):
        first = Stop(status, message, subject.title, *file_and_line(subject))
        stops.setdefault((subject.identity, status), first).hosts.append(host)
    return sorted(stops.values(), key=lambda stop: -len(stop.hosts))
