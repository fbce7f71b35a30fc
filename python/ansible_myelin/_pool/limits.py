"""How many workers, jobs and threads the system's limits leave room for."""

import contextlib
import errno
import os
import resource
import sys
import threading
from pathlib import Path
from typing import NamedTuple

from ansible_myelin import _native
from ansible_myelin._pool import cgroups

# The controller holds a channel and an exit notifier for each worker.
_DESCRIPTORS_PER_WORKER = 2
# A job on a thread: three pipes to its command and one for the start, a terminal, a selector and a file.
_DESCRIPTORS_PER_THREAD = 12
_SPARE_DESCRIPTORS = 32
# macOS reports no hard limit on open files, and refuses more than this.
_OPEN_MAX = 10_240
# A worker and its lifeline thread; then two shells, a module, and the module's shell with a pipeline of four.
_TASKS_PER_WORKER = 2
_TASKS_PER_JOB = _TASKS_PER_WORKER + 8
_BYTES_PER_WORKER = 16 << 20
_BYTES_PER_JOB = _BYTES_PER_WORKER + (16 << 20)
_USUAL_STACK = 8 << 20
# Counting a user's threads is slow, so it is done only under a limit low enough to matter.
_LOW_PROCESS_LIMIT = 10_000
_M_ARENA_MAX = -8


class Room(NamedTuple):
    """How many fit, and the limit that says so."""

    size: int
    cause: str


UNLIMITED = Room(sys.maxsize, "no limit")


def _room(free: int, each: int, cause: str) -> Room:
    # Always allow one. If it fails to start, the user sees that error.
    return Room(max(1, free // each), cause)


def _soft(kind: int) -> int:
    soft = resource.getrlimit(kind)[0]
    return sys.maxsize if soft == resource.RLIM_INFINITY else soft


def cpu_count() -> int:
    if sys.platform == "linux":
        return min(len(os.sched_getaffinity(0)), cgroups.cpus() or sys.maxsize)
    return os.cpu_count() or 1


def descriptor_limit() -> int:
    return _soft(resource.RLIMIT_NOFILE)


def free_descriptors() -> int:
    return descriptor_limit() - _native.open_descriptors()


def _highest_descriptor_limit() -> int:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    return max(descriptor_limit(), _OPEN_MAX if hard == resource.RLIM_INFINITY else hard)


def limits_cpu_time() -> bool:
    """Each fork would have the whole allowance, and a kept worker's jobs would share one."""
    return _soft(resource.RLIMIT_CPU) != sys.maxsize


# For each limit on open files that the pool has raised it to: what it was before.
_raised_from: dict[int, int] = {}


def raise_descriptor_limit(workers: int, threads_in_each: int) -> None:
    """Only as far as these need."""
    wanted = max(workers * _DESCRIPTORS_PER_WORKER, threads_in_each * _DESCRIPTORS_PER_THREAD)
    needed = _native.open_descriptors() + wanted + 2 * _SPARE_DESCRIPTORS
    if needed > (before := descriptor_limit()):
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        # If the system refuses, the limit stays, and the pool warns of it.
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(needed, _highest_descriptor_limit()), hard))
            _raised_from[descriptor_limit()] = _raised_from.get(before, before)


def restore_descriptor_limit() -> None:
    """In a worker that runs one job at a time, so that local commands have the limit that they would in stock."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (_raised_from.get(soft, soft), hard))


def most_workers() -> int:
    """The workers that the limit on open files would allow, were it raised as far as it goes."""
    free = _highest_descriptor_limit() - _native.open_descriptors() - _SPARE_DESCRIPTORS
    return max(1, free // _DESCRIPTORS_PER_WORKER)


def _descriptor_cause() -> str:
    return f"the limit of {descriptor_limit()} open files (ulimit -n)"


def _descriptors_without(workers: int) -> int:
    return free_descriptors() + workers * _DESCRIPTORS_PER_WORKER - _SPARE_DESCRIPTORS


def for_workers(present: int) -> Room:
    """The workers that the controller can hold, counting the `present` ones."""
    return _room(_descriptors_without(present), _DESCRIPTORS_PER_WORKER, _descriptor_cause())


def for_jobs(idle_workers: int = 0) -> Room:
    """The jobs that can run at once, each with its commands. These limits are shared by all processes."""
    rooms = [UNLIMITED]
    held = idle_workers * _TASKS_PER_WORKER
    processes = _soft(resource.RLIMIT_NPROC)
    if processes < _LOW_PROCESS_LIMIT and os.getuid() != 0:
        cause = f"the limit of {processes} processes (ulimit -u)"
        rooms.append(_room(processes - _tasks_of_this_user() + held, _TASKS_PER_JOB, cause))
    if (tasks := cgroups.free_tasks()) is not None:
        rooms.append(_room(tasks + held, _TASKS_PER_JOB, "the control group's limit on processes (pids.max)"))
    if (memory := cgroups.free_memory()) is not None:
        memory += idle_workers * _BYTES_PER_WORKER
        rooms.append(_room(memory, _BYTES_PER_JOB, "the control group's limit on memory (memory.max)"))
    return min(rooms)


def _tasks_of_this_user() -> int:
    count = 0
    for folder in Path("/proc").glob("[0-9]*/task"):
        with contextlib.suppress(OSError):
            status = folder.stat()
            count += status.st_nlink - 2 if status.st_uid == os.getuid() else 0
    return count


def for_job_threads(workers: int) -> Room:
    """The jobs that one worker, forked now, can run at once. It closes what the controller holds for `workers`."""
    return min(_room(_descriptors_without(workers), _DESCRIPTORS_PER_THREAD, _descriptor_cause()), for_stacks())


def for_stacks() -> Room:
    """The threads that fit this process's address space, with most of what is free left for their data."""
    stack = threading.stack_size() or _soft(resource.RLIMIT_STACK)
    each = 4 * (_USUAL_STACK if stack == sys.maxsize else stack)
    rooms = [UNLIMITED]
    for kind, field, name in (
        (resource.RLIMIT_AS, 0, "address space (ulimit -v)"),
        (resource.RLIMIT_DATA, 5, "data (ulimit -d)"),
    ):
        if (limit := _soft(kind)) != sys.maxsize:
            # Only Linux has this file, and enforces these limits.
            with contextlib.suppress(FileNotFoundError):
                used = int(Path("/proc/self/statm").read_text().split()[field]) * resource.getpagesize()
                rooms.append(_room(limit - used, each, f"the limit of {limit >> 10} KiB of {name}"))
    return min(rooms)


def spare_address_space() -> None:
    """Under `ulimit -v`, stop glibc from reserving 64 MiB for each thread, here and in every fork."""
    if _soft(resource.RLIMIT_AS) != sys.maxsize:
        # Other C libraries have no such call, and reserve no such memory.
        with contextlib.suppress(ImportError, AttributeError):
            import ctypes

            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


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
