"""What /proc says of a worker."""

import os
import resource

_PAGE = resource.getpagesize()


def _read(pid: int, name: str) -> bytes:
    """Empty for a process that has gone, and on a system without /proc."""
    try:
        descriptor = os.open(f"/proc/{pid}/{name}", os.O_RDONLY)
        try:
            return os.read(descriptor, 4096)
        finally:
            os.close(descriptor)
    except OSError:
        return b""


def _stat(pid: int) -> list[bytes]:
    return _read(pid, "stat").rpartition(b")")[2].split()


def is_runnable(pid: int) -> bool:
    """Whether its main thread is on a CPU, or waiting for one."""
    return _stat(pid)[:1] == [b"R"]


def activity(pid: int) -> tuple[int, int]:
    """The bytes that a process has ever faulted in, and those that are resident."""
    fields = _stat(pid)
    return (int(fields[7]) * _PAGE, int(fields[21]) * _PAGE) if fields else (0, 0)


def private_bytes(pid: int, resident: int) -> int:
    if figure := _read(pid, "smaps_rollup").partition(b"Private_Dirty:")[2]:
        return int(figure.split()[0]) << 10
    # Some sandboxes lack that file. The controller's size is about what the worker began with.
    return resident - (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10)
