"""File locks in place of the semaphores that some releases build module payloads under.

A worker that dies holding a semaphore hangs every other. A semaphore also cannot reach a worker that is already
running, and needs /dev/shm.
"""

import contextlib
import fcntl
import hashlib
import os
from collections.abc import Iterator

from ansible import constants

from ansible_myelin._ansible.compat import features
from ansible_myelin._patching import Need, PatchSet, Process, replaces


@contextlib.contextmanager
def _locked(module_name: str | None) -> Iterator[None]:
    name = hashlib.sha256(str(module_name).encode()).hexdigest()[:16]
    with open(os.path.join(constants.DEFAULT_LOCAL_TMP, f"myelin-{name}.lock"), "a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


class _FileLocks:
    def __contains__(self, module_name: str | None) -> bool:
        return True

    def __getitem__(self, module_name: str | None) -> contextlib.AbstractContextManager[None]:
        return _locked(module_name)


class WriteLocks(PatchSet):
    name = "write_locks"
    need = Need.EVERYTHING
    processes = Process.CONTROLLER | Process.WORKER
    releases = features.WITHOUT_DATA_TAGS

    @replaces("ansible.executor.action_write_locks:action_write_locks", "A dead worker would keep its semaphore")
    def file_locks(self, _: object) -> _FileLocks:
        return _FileLocks()
