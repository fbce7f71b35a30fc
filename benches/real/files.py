"""What a run has left on its targets."""

import hashlib
import re
import stat
from pathlib import Path

# Caches, logs and Ansible's own temporary files, which differ between two runs of stock too.
VOLATILE = re.compile(r"/__pycache__(/|$)|^(root/\.ansible|var/log|var/cache)(/|$)")


def left_on_targets(folder: Path) -> dict[str, tuple]:
    """The mode, owner and contents of all that each overlay holds. A deleted file is a device there."""
    found = {}
    for upper in folder.glob("node*/upper"):
        for path in upper.rglob("*"):
            name, status = str(path.relative_to(upper)), path.lstat()
            if not VOLATILE.search(name):
                found[f"{upper.parent.name}:/{name}"] = (
                    status.st_mode,
                    status.st_uid,
                    status.st_gid,
                    _contents(path, status),
                )
    return found


def _contents(path, status):
    if stat.S_ISLNK(status.st_mode):
        return str(path.readlink())
    return hashlib.sha256(path.read_bytes()).hexdigest() if stat.S_ISREG(status.st_mode) else None


def differences(expected: dict, found: dict) -> list[str]:
    return sorted(name for name in expected.keys() | found.keys() if expected.get(name) != found.get(name))
