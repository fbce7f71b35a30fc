"""What both the login and a module's Python need to know of a process, or do to one."""

from __future__ import annotations

import os
import sys

# A task that signals `python3` by name does not mean the transport's processes.
IDLE_NAME = b"myelin"
# The number of that system call, by the processor that Python was built for.
_IOPRIO_GET = {"x86_64": 252, "i386": 290, "aarch64": 31, "riscv64": 31, "arm": 315, "powerpc64le": 274, "s390x": 283}


def rename(name: bytes) -> None:
    try:
        fd = os.open("/proc/self/comm", os.O_WRONLY)
        try:
            os.write(fd, name)
        finally:
            os.close(fd)
    except OSError:
        return


def in_use() -> tuple[str, str, int, int]:
    """What this process keeps in use: its program, and then its mount namespace and its root."""
    root = os.stat("/")
    return os.readlink("/proc/self/exe"), os.readlink("/proc/self/ns/mnt"), root.st_ino, root.st_dev


def priorities(pid: int) -> list[int]:
    """For the processor and for I/O. /proc does not show the latter, and all of `ctypes` is slow to import."""
    try:
        number = _IOPRIO_GET[vars(sys.implementation)["_multiarch"].partition("-")[0]]
        c = __import__("_ctypes")
        io = c.call_function(c.dlsym(c.dlopen(None), "syscall"), (number, 1, pid))
    except (KeyError, ImportError, AttributeError) as error:
        raise OSError("The I/O priority cannot be read") from error
    # Without a class, the level means nothing.
    return [os.getpriority(os.PRIO_PROCESS, pid), os.sched_getscheduler(pid), io if io >> 13 else 0]
