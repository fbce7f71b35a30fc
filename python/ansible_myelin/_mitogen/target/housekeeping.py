"""The steps with which Ansible fills and removes a temporary folder, done without starting a shell.

When one fails here, stock does it again and says why.
"""

from __future__ import annotations

import os
import re
import shutil

_PATH = r"/[\w./@+-]*"
MAKE_FOLDER = re.compile(
    rf'\( umask 77 && mkdir -p "` echo ({_PATH}) `" ?&& mkdir "` echo ({_PATH}) `" && echo ([\w.-]+)="` echo \2 `" \)',
    re.ASCII,
)
PERMIT = re.compile(rf"chmod u\+(x|rwx)((?: {_PATH})+)", re.ASCII)
REMOVE = re.compile(rf"rm -f -r ({_PATH}/ansible-tmp-[\d.-]+)/? > /dev/null 2>&1", re.ASCII)


def take_step(action: str, path: str, mode: int, content: bytes) -> bool:
    try:
        if action == "make":
            # A missing parent is left to the shell.
            os.mkdir(path, mode)
        elif action == "permit":
            os.chmod(path, os.stat(path).st_mode & 0o7777 | mode)
        elif action == "put":
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as file:
                file.write(content)
        else:
            shutil.rmtree(path)
    except OSError:
        return False
    return True
