"""The requests that a login has begun, for its successor to read if the connection is lost.

The file is in memory, so that it cannot outlast a crash and lack its last lines.
"""

from __future__ import annotations

import contextlib
import functools
import glob
import os
import re
import signal
import stat
import tempfile
import time

_OLDEST_SECONDS = 3600


def _open_own(path: str, flags: int) -> int:
    """Once a ledger has been removed, anybody may put anything in its place."""
    fd = os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)
    status = os.fstat(fd)
    if not stat.S_ISREG(status.st_mode) or status.st_uid != os.getuid() or status.st_nlink != 1:
        os.close(fd)
        raise PermissionError(path)
    return fd


class Ledger:
    def __init__(self) -> None:
        self.path = ""
        # Those of logins that were cut off and had no successor. A live login that loses its own is only replaced.
        for path in glob.glob("/dev/shm/myelin-ledger-*"):
            with contextlib.suppress(OSError):
                if time.time() - os.lstat(path).st_mtime > _OLDEST_SECONDS:
                    os.unlink(path)
        with contextlib.suppress(OSError):
            fd, self.path = tempfile.mkstemp(prefix=f"myelin-ledger-{os.getpid()}-", dir="/dev/shm")
            # An open file would keep a task from unmounting the folder.
            os.close(fd)

    def note(self, request: str) -> bool:
        """Whether it may begin. A successor removes the file before reading it, so it misses none that does."""
        try:
            with open(_open_own(self.path, os.O_WRONLY | os.O_APPEND), "wb", buffering=0) as file:
                return file.write(request.encode()) == len(request) and os.fstat(file.fileno()).st_nlink > 0
        except OSError:
            return not self.path

    def remove(self) -> None:
        with contextlib.suppress(OSError):
            os.unlink(self.path)


def owner_of(path: str) -> int | None:
    """The pid of the login that made a ledger."""
    found = re.search(r"-([0-9]+)-", path)
    return int(found[1]) if found else None


@functools.lru_cache(maxsize=None)
def take_over(path: str) -> str | None:
    """What another login has begun, which can then begin nothing more. None if that cannot be told."""
    try:
        with open(_open_own(path, os.O_RDONLY)) as file:
            os.unlink(path)
            begun = file.read()
    except OSError:
        return None
    # If it was silent because it had been stopped, it can now find its connection gone, and end.
    if pid := owner_of(path):
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGCONT)
    return begun
