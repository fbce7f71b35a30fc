"""How much memory a run could have."""

import contextlib
from pathlib import Path

from ansible_myelin._pool import cgroups


def available_bytes(root: Path = Path("/")) -> int | None:
    """The least of what the machine has free and what this process's control groups allow. None off Linux."""
    return min((free for free in (_free(root), cgroups.free_memory(root)) if free is not None), default=None)


def _free(root: Path) -> int | None:
    with contextlib.suppress(OSError):
        for line in (root / "proc/meminfo").read_text().splitlines():
            if line.startswith("MemAvailable:"):
                return int(line.split()[1]) * 1024
    return None
