"""What a job can leave in a process, which in stock Ansible ends with the fork."""

import gc
import multiprocessing
import os
import resource
import sys
import threading

from ansible_myelin import _native
from ansible_myelin._pool.surroundings import Surroundings
from ansible_myelin._pool.worker.exit_duties import ExitDuties

# Where the controller cannot measure its workers, one goes once its peak memory has grown by this much,
# plus an allowance for each job thread.
_MOST_GROWTH = 256 << 20
_GROWTH_PER_THREAD = 1 << 20
_MOST_LEAKED_DESCRIPTORS = 32


def _peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


class Baseline:
    """A worker as it was before its first job."""

    def __init__(self) -> None:
        self.surroundings = Surroundings()
        self._memory = _peak_memory()
        self._descriptors = _native.open_descriptors()
        self._threads = threading.active_count()
        self._exit_duties = ExitDuties()
        self._used_by_children = resource.getrusage(resource.RUSAGE_CHILDREN)

    def has_grown(self, threads: int) -> bool:
        return sys.platform != "linux" and _peak_memory() - self._memory > _MOST_GROWTH + threads * _GROWTH_PER_THREAD

    def has_leftovers(self) -> bool:
        """Only for a process that runs one job at a time."""
        return self.needs_exit(0) or self._descriptors_leak()

    def leads_orphans(self) -> bool:
        """Whether a command has left a process in the background. Signalling its group would hit a later job too."""
        before, self._used_by_children = self._used_by_children, resource.getrusage(resource.RUSAGE_CHILDREN)
        return before != self._used_by_children and _native.leads_orphans()

    def needs_exit(self, threads: int) -> bool:
        """Whether jobs have left what a fork's exit would run, end or wait for. No job may be running."""
        return (
            threading.active_count() > self._threads + threads or _children_remain() or self._exit_duties.have_grown()
        )

    def _descriptors_leak(self) -> bool:
        allowed = self._descriptors + _MOST_LEAKED_DESCRIPTORS
        if _native.open_descriptors() > allowed:
            gc.collect()
        return _native.open_descriptors() > allowed


def _children_remain() -> bool:
    """Reap the children that the job did not wait for. In a worker between jobs, nobody else will."""
    if _native.has_children():
        # `multiprocessing` must reap its own children, or it would think that they are still running.
        multiprocessing.active_children()
    while _native.has_children():
        if os.waitpid(-1, os.WNOHANG)[0] == 0:
            return True
    return False
