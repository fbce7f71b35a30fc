"""Jobs by transport, with the reason for each fallback."""

import collections
import enum
from typing import Any

from ansible_myelin._pool import scope as scopes

STOCK = "stock"
MITOGEN = "mitogen"


class Cause(enum.Enum):
    """Why a job that asked for Mitogen's transport took stock's. The report has the key, and the summary the text."""

    UNAVAILABLE = "Mitogen is missing or untested"
    CONNECTION = "the connection or one of its options is not listed"
    UNSHARED = "ssh keeps no shared connection"
    SESSION = "sshd does more for a session than start the shell"
    SHELL = "the shell is not a POSIX one"
    TERMINAL = "ssh is told to make a terminal, or sshd gives none"
    BECOME = "the become method is not listed"
    KEEP_REMOTE_FILES = "remote files are kept"
    ASYNC = "async"
    RECONNECTS = "reboot or wait_for_connection"
    COMMAND = "raw, script or an action's own command"
    MODULE = "the module is not a Python one that Ansible wraps"
    FILE = "a file was fetched, or is large"
    CANNOT_START = "Mitogen cannot start on the host"
    CANNOT_BECOME = "no Python is kept warm for that user, program and environment"
    CANNOT_SERVE = "the mux or the login could not take it"
    NOT_REACHED = "stock's connection failed first"

    @property
    def key(self) -> str:
        return self.name.lower()


class Use:
    """A job's note of how it reached its target, if it did: a transport's name, or why it fell back to stock's."""

    transport: str | Cause | None = None


def note(transport: str | Cause | None) -> None:
    """In a job. It counts as stock's if any part of it fell back, for the first reason."""
    use = scopes.required().note(Use)
    if use.transport is None or (isinstance(transport, Cause) and not isinstance(use.transport, Cause)):
        use.transport = transport


def of_job(transport: str | Cause | None) -> dict[str, str]:
    if isinstance(transport, Cause):
        return {"transport": STOCK, "transport_fallback": transport.key}
    return {"transport": transport} if transport else {}


class Counts:
    def __init__(self) -> None:
        self._jobs = {MITOGEN: 0, STOCK: 0}
        self._fallbacks: collections.Counter[str] = collections.Counter()

    def add(self, transport: str | Cause | None) -> None:
        if isinstance(transport, Cause):
            self._fallbacks[transport.key] += 1
        if transport:
            self._jobs[of_job(transport)["transport"]] += 1

    def report(self) -> dict[str, Any]:
        return {"transports": dict(self._jobs), "transport_fallbacks": dict(self._fallbacks.most_common())}


def summary(report: dict[str, Any]) -> list[str]:
    jobs, fallbacks = report.get("transports", {}), report.get("transport_fallbacks", {})
    if not jobs.get(MITOGEN) and not fallbacks:
        return []
    lines = [f"  Jobs by transport: {jobs[MITOGEN]} mitogen, {jobs[STOCK]} stock."]
    if reasons := [f"{Cause[key.upper()].value} ({count})" for key, count in fallbacks.items()]:
        lines.append(f"  Jobs that fell back to stock's transport: {'; '.join(reasons)}.")
    return lines
