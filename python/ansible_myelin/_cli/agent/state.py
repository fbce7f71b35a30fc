"""The state folder: the lock, the note that disables runs, and the last run's record."""

import contextlib
import fcntl
import json
import os
import socket
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from ansible_myelin._cli.agent.result import Result

_FORMAT_VERSION = 1


class StateError(Exception):
    """The state folder cannot be used. The message names the cause and the fix."""


class Held(Exception):
    """No run may start now. The message says who or what prevents it."""


class RunLock:
    """The kernel drops it when the agent and the run have both gone, so it is never stale."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def keep_from_children(self) -> None:
        """Call this in the process that runs the playbook, whose daemons may live on for days."""
        os.register_at_fork(after_in_child=self._file.close)


class StateFolder:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = path / "lock"
        self._disabled = path / "disabled.json"
        self._last_run = path / "last_run.json"

    def check(self) -> None:
        """Raise StateError now for whatever would go wrong after a run."""
        with self._writing():
            tempfile.TemporaryFile(dir=self._path).close()
        self._read(self._last_run, "outcome")
        self._read(self._disabled, "reason", "since")

    def disable(self, reason: str) -> None:
        self._write(self._disabled, {"reason": reason, "since": _timestamp(time.time())})

    def enable(self) -> bool:
        """Whether runs were disabled."""
        with self._writing():
            try:
                self._disabled.unlink()
            except FileNotFoundError:
                return False
        return True

    def record(self, result: Result, started: float, duration: float) -> None:
        times = {"started": _timestamp(started), "duration_seconds": round(duration, 3)}
        self._write(self._last_run, times | vars(result))

    @contextlib.contextmanager
    def lock(self) -> Iterator[RunLock]:
        """The right to run. Raises Held while runs are disabled or another is going on."""
        if note := self._read(self._disabled, "reason", "since"):
            raise Held(f"runs are disabled since {note['since']}: {note['reason']} (resume with --enable)")
        with contextlib.ExitStack() as stack:
            with self._writing():
                # Whoever can open the file can lock it, so others may not even read it.
                descriptor = os.open(self._lock, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
                file = stack.enter_context(open(descriptor, "r+b", buffering=0))
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    holder = file.read(1024).decode(errors="replace").strip() or "another agent"
                    raise Held(f"another run is going on: {self._lock} is held by {holder}") from None
                file.truncate()
                file.write(
                    f"process {os.getpid()} on {socket.gethostname()} since {_timestamp(time.time())}\n".encode()
                )
            try:
                yield RunLock(file)
            finally:
                with contextlib.suppress(OSError):
                    file.truncate(0)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            self._path.mkdir(mode=0o700, parents=True, exist_ok=True)
            yield
        except OSError as error:
            cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
            raise StateError(
                f"cannot write in the state folder {self._path}: {cause}; fix that, or choose another with --state-dir"
            ) from error

    def _write(self, path: Path, fields: dict[str, Any]) -> None:
        draft = path.with_name(f".{path.name}.{os.urandom(6).hex()}")
        with self._writing():
            try:
                with draft.open("x", encoding="utf-8") as file:
                    file.write(json.dumps({"format_version": _FORMAT_VERSION} | fields, indent=2) + "\n")
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)

    def _read(self, path: Path, *required: str) -> dict[str, Any] | None:
        try:
            fields = json.loads(path.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise StateError(f"cannot read {path}: {error.strerror}; fix that, or remove it") from error
        except (ValueError, RecursionError) as error:
            raise StateError(f"{path} is damaged: it is not JSON ({error}); remove it") from error
        if not isinstance(fields, dict) or "format_version" not in fields:
            raise StateError(f"{path} is damaged: it has no format_version; remove it")
        if fields["format_version"] != _FORMAT_VERSION:
            raise StateError(
                f"{path} has format {fields['format_version']!r} and this Myelin knows {_FORMAT_VERSION}; "
                "upgrade Myelin, or remove the file"
            )
        for name in required:
            if name not in fields:
                raise StateError(f"{path} is damaged: it has no {name}; remove it")
        return fields


def _timestamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))
