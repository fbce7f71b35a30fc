"""How many workers the system's limits leave room for."""

import contextlib
import errno
import os
import resource
import sys
from pathlib import Path

from ansible_myelin import _native

# The controller holds a channel and an exit notifier for each worker.
_DESCRIPTORS_PER_WORKER = 2
_SPARE_DESCRIPTORS = 32
# A worker, its lifeline thread, and a command with its shell and its module.
_TASKS_PER_WORKER = 6
# Counting a user's threads is slow, so it is done only under a limit low enough to matter.
_LOW_PROCESS_LIMIT = 10_000


def cpu_count() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def descriptor_limit() -> int:
    soft = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return sys.maxsize if soft == resource.RLIM_INFINITY else soft


def most_workers() -> int:
    """The workers that the limit on open files allows, once it is raised as far as it goes."""
    _native.raise_open_file_limit()
    free = descriptor_limit() - _native.open_descriptors() - _SPARE_DESCRIPTORS
    return max(1, free // _DESCRIPTORS_PER_WORKER)


def _descriptor_cause() -> str:
    return f"the limit of {descriptor_limit()} open files (ulimit -n)"


def _tasks_of_this_user() -> int:
    count = 0
    for folder in Path("/proc").glob("[0-9]*/task"):
        with contextlib.suppress(OSError):
            status = folder.stat()
            count += status.st_nlink - 2 if status.st_uid == os.getuid() else 0
    return count


def tightest() -> tuple[int, str]:
    """The most workers that can run their commands too, and the limit that says so."""
    rooms = [(most_workers(), _descriptor_cause())]
    processes = resource.getrlimit(resource.RLIMIT_NPROC)[0]
    if 0 <= processes < _LOW_PROCESS_LIMIT and os.getuid() != 0:
        room = (processes - _tasks_of_this_user()) // _TASKS_PER_WORKER
        rooms.append((max(1, room), f"the limit of {processes} processes (ulimit -u)"))
    return min(rooms)


def cause_of(error: OSError) -> str:
    """Name the limit behind a failure to start a worker."""
    if error.errno in (errno.EMFILE, errno.ENFILE):
        return _descriptor_cause()
    if error.errno == errno.ENOMEM:
        return "a lack of memory"
    if isinstance(error, ChildProcessError) and "cannot start a thread" not in str(error):
        return f"processes that keep dying as they start ({error})"
    if error.errno == errno.EAGAIN or isinstance(error, ChildProcessError):
        return f"a limit on processes (ulimit -u, or the cgroup's pids.max): {error.strerror or error}"
    return str(error)
