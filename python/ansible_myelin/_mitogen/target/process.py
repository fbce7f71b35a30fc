"""What both the login and a module's Python need to know of a process, or do to one."""

from __future__ import annotations

import os

# A task that signals `python3` by name does not mean the transport's processes.
IDLE_NAME = b"myelin"


def rename(name: bytes) -> None:
    try:
        fd = os.open("/proc/self/comm", os.O_WRONLY)
        try:
            os.write(fd, name)
        finally:
            os.close(fd)
    except OSError:
        return
