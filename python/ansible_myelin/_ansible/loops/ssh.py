"""Keeping the ssh commands of many items within sshd's defaults: 10 sessions for a connection, and 10 logins at once.

Each command takes a numbered seat at its server. The first seats use Ansible's own master connection, and each further
group a master of this loop's, which ends by itself. Masters log in one after another. Seats are locks on bytes of one
file, so they hold across all jobs of the run, and the kernel frees those of a dead process.
"""

import contextlib
import fcntl
import hashlib
import itertools
import os
import threading
import time
from collections.abc import Iterator
from typing import IO, Any

from ansible import constants
from ansible.utils.path import unfrackpath

# Two fewer than sshd allows, since it may not yet have closed a session whose client has ended.
_SEATS_PER_MASTER = 8
_POLL_SECONDS = 0.01


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:10]


def _option(command: list[bytes], name: bytes) -> str | None:
    """The first value is the one that ssh takes."""
    for word in command:
        key, _, value = word.removeprefix(b"-o").partition(b"=")
        if key.lower() == name:
            return os.fsdecode(value.strip(b'"'))
    return None


def _try_lock(file: IO[str], place: int) -> bool:
    try:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, place)
    except (BlockingIOError, PermissionError):
        return False
    return True


@contextlib.contextmanager
def seated(connection: Any, command: list[bytes], loop_name: str) -> Iterator[list[bytes]]:
    """Gives the command to run in place of `command`, for ssh, sftp or scp."""
    path = _option(command, b"controlpath")
    has_master = path not in (None, "none") and _option(command, b"controlpersist") not in (None, "no")
    server = _digest(str(connection.host), str(connection.port))
    # The byte before a server's seats is the turn to log in.
    turn = int(server, 16) << 20
    with open(os.path.join(constants.DEFAULT_LOCAL_TMP, "myelin-ssh-seats"), "a") as file:
        if not has_master:
            # Each command is a login, and nothing shows when that part of it is over.
            while not any(_try_lock(file, turn + 1 + seat) for seat in range(_SEATS_PER_MASTER)):
                time.sleep(_POLL_SECONDS)
            yield command
            return
        assert path is not None
        group = next(seat for seat in itertools.count() if _try_lock(file, turn + 1 + seat)) // _SEATS_PER_MASTER
        # Only ssh knows what a path with tokens or variables stands for.
        if group or "%" in path or "$" in path:
            folder = unfrackpath(connection.get_option("control_path_dir"))
            os.makedirs(folder, 0o700, exist_ok=True)
            path = os.path.join(folder, _digest(loop_name, server, str(connection.user), path, group))
            first = next(place for place, word in enumerate(command) if word.startswith(b"-o"))
            own = [b"-o", b'ControlPath="%s"' % os.fsencode(path), b"-o", b"ControlPersist=1"]
            command = [*command[:first], *own, *command[first:]]
        with _logging_in_alone(file, turn, os.path.expanduser(path)):
            yield command


@contextlib.contextmanager
def _logging_in_alone(file: IO[str], turn: int, socket: str) -> Iterator[None]:
    """A master makes its socket once it has logged in."""
    while not os.path.exists(socket) and not _try_lock(file, turn):
        time.sleep(_POLL_SECONDS)
    has_ended = threading.Event()

    def pass_turn_on() -> None:
        while not os.path.exists(socket) and not has_ended.wait(_POLL_SECONDS):
            pass
        fcntl.lockf(file, fcntl.LOCK_UN, 1, turn)

    watcher = threading.Thread(target=pass_turn_on)
    watcher.start()
    try:
        yield
    finally:
        has_ended.set()
        watcher.join()
