"""The limits of this process's control groups, in version 1 or 2. A group is bound by its ancestors' limits too."""

import math
from collections.abc import Iterator
from pathlib import Path

_ROOT = Path("/")


def cpus(root: Path = _ROOT) -> int | None:
    """The quota of CPU time, in whole CPUs."""
    quotas = []
    for folder in _folders(root, "cpu"):
        words = _words(folder / "cpu.max") or _words(folder / "cpu.cfs_quota_us") + _words(folder / "cpu.cfs_period_us")
        if len(words) == 2 and words[0].isdigit():
            quotas.append(math.ceil(int(words[0]) / int(words[1])))
    return min(quotas, default=None)


def free_tasks(root: Path = _ROOT) -> int | None:
    """How many more processes and threads may start."""
    rooms = []
    for folder in _folders(root, "pids"):
        if (limit := _number(folder / "pids.max")) is not None:
            rooms.append(max(0, limit - (_number(folder / "pids.current") or 0)))
    return min(rooms, default=None)


def free_memory(root: Path = _ROOT) -> int | None:
    """In bytes. Cached files count as free, since the kernel drops them before it kills anything."""
    rooms = []
    for folder in _folders(root, "memory"):
        for limit_file, usage_file, prefix in (
            ("memory.max", "memory.current", ""),
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
        ):
            # Version 1 writes "no limit" as a number just under 2 ** 63.
            if (limit := _number(folder / limit_file)) is not None and limit < 1 << 62:
                words = _words(folder / "memory.stat")
                figures = dict(zip(words[::2], words[1::2], strict=False))
                cached = sum(int(figures.get(prefix + name, 0)) for name in ("active_file", "inactive_file"))
                rooms.append(max(0, limit - max(0, (_number(folder / usage_file) or 0) - cached)))
    return min(rooms, default=None)


def _folders(root: Path, controller: str) -> Iterator[Path]:
    """A container may have its own group mounted at the top, which the walk upwards reaches too."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(group.lstrip("/"))
            # A group outside this cgroup namespace cannot be seen.
            if ".." not in own.parts:
                yield from (root / "sys/fs/cgroup" / controllers / folder for folder in (own, *own.parents))


def _number(path: Path) -> int | None:
    text = _text(path).strip()
    return int(text) if text.isdigit() else None


def _words(path: Path) -> list[str]:
    return _text(path).split()


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="surrogateescape")
    except OSError:
        return ""
