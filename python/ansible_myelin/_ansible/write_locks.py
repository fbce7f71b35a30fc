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

from ansible_myelin._ansible import features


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


def install() -> None:
    if features.HAS_WRITE_LOCKS:
        from ansible.executor import action_write_locks

        action_write_locks.action_write_locks = _FileLocks()
