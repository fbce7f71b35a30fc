"""Where every process of a run writes what it finds. A finding names a place, and never a value."""

import os
import re
import tempfile
import traceback
from typing import IO

_NAME = re.compile(r"[\w./@+-]{1,200}")
# Read once, since a job may change the environment and the directory.
_LOG = os.environ.get("_MYELIN_AUDIT_LOG") and os.path.abspath(os.environ["_MYELIN_AUDIT_LOG"])


class Findings:
    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._owner = 0
        self._seen: set[str] = set()

    def begin(self) -> IO[bytes]:
        """In a controller, before it forks."""
        if self._file is None or self._owner != os.getpid():
            self._file, self._owner = tempfile.TemporaryFile("a+b", buffering=0), os.getpid()  # noqa: SIM115
        return self._file

    def report(self, part: str, text: str) -> None:
        line = f"{part}: {text}\n"
        if line in self._seen:
            return
        self._seen.add(line)
        (self._file or self.begin()).write(line.encode(errors="replace"))
        if _LOG:
            with open(_LOG, "a", errors="replace") as log:
                log.write(line)

    def take(self) -> list[str]:
        """In the controller: what has been found since the last call."""
        if self._file is None or self._owner != os.getpid():
            return []
        self._file.seek(0)
        lines = self._file.read().decode().splitlines()
        self._file.truncate(0)
        self._seen.clear()
        return list(dict.fromkeys(lines))


_findings = Findings()
begin, report, take = _findings.begin, _findings.report, _findings.take


def step(key: object) -> str:
    """One step of a path. A key that does not look like a name may be data."""
    if isinstance(key, str) and _NAME.fullmatch(key):
        return f"[{str.__repr__(key)}]"
    return "[?]"


def origin(error: BaseException) -> str:
    """An exception's type and place. Its text may hold a value."""
    places = [f"{frame.f_globals.get('__name__')}:{line}" for frame, line in traceback.walk_tb(error.__traceback__)]
    return f"{type(error).__name__} from {places[-1] if places else 'native code'}"
