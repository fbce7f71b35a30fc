"""The commands with which Ansible looks after its temporary files, done without starting a shell.

Each may be repeated. So when one fails here, or is not exactly as expected, the shell runs it and says why.
"""

from __future__ import annotations

import os
import pwd
import re
import shutil
from collections.abc import Callable

_PATH = r"/[\w./@+-]*"
MAKE_FOLDER = re.compile(
    rf'\( umask 77 && mkdir -p "` echo ({_PATH}) `" ?&& mkdir "` echo ({_PATH}) `" && echo ([\w.-]+)="` echo \2 `" \)',
    re.ASCII,
)
PERMIT = re.compile(rf"chmod u\+(x|rwx)((?: {_PATH})+)", re.ASCII)
REMOVE = re.compile(rf"rm -f -r ({_PATH}/ansible-tmp-[\d.-]+)/? > /dev/null 2>&1", re.ASCII)


def _home(user: str) -> str:
    return (pwd.getpwnam(user).pw_dir if user else os.environ["HOME"]) + "\n"


def _make_folder(parent: str, path: str, name: str) -> str:
    # A missing parent is left to the shell.
    os.mkdir(path, 0o700)
    return f"{name}={path}\n"


def _permit(rights: str, paths: str) -> str:
    for path in paths.split():
        os.chmod(path, os.stat(path).st_mode & 0o7777 | (0o700 if rights == "rwx" else 0o100))
    return ""


def _remove(path: str) -> str:
    shutil.rmtree(path)
    return ""


_COMMANDS: dict[re.Pattern[str], Callable[..., str]] = {
    re.compile(r"echo ~([a-z_][\w.-]*|)", re.ASCII): _home,
    MAKE_FOLDER: _make_folder,
    PERMIT: _permit,
    REMOVE: _remove,
}


def output_of(command: str) -> bytes | None:
    for pattern, function in _COMMANDS.items():
        match = pattern.fullmatch(command)
        if match:
            try:
                return os.fsencode(function(*match.groups()))
            except (OSError, KeyError):
                break
    return None


def put(path: str, mode: int, content: bytes) -> bool:
    """As sftp does."""
    try:
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as file:
            file.write(content)
    except OSError:
        return False
    return True
