"""What the controller keeps beside its workers, across plays: processes such as the mux, and folders."""

import os
import threading
from collections.abc import Callable
from typing import Protocol

from ansible_myelin import _native


class Companion(Protocol):
    child: _native.Child

    def replace(self) -> None:
        """`child` has ended and is not reaped yet. Start another."""


class CompanionWanted:
    """A worker's message: the controller should call `companions.on_wanted`."""


class Companions:
    def __init__(self) -> None:
        self.processes: list[Companion] = []
        # If jobs were killed in mid-flight: when the oldest began. A companion should end their work, not wait for it.
        self.interrupted_since: int | None = None
        # Wraps a reused worker's whole life, for a profiler.
        self.run_worker: Callable[[Callable[[], None]], None] = lambda serve: serve()
        # Held across each fork, so that no other thread is printing, and leaves the child with a lock that stays held.
        self.output_lock = threading.RLock()
        # Starts a companion that a job has found a need for.
        self.on_wanted: Callable[[], None] = lambda: None
        self._folders: list[tuple[int, str]] = []
        # A child may become a controller itself, and these are not its to watch.
        os.register_at_fork(after_in_child=self.processes.clear)

    def remove_if_killed(self, folder: str) -> None:
        """Name a folder that this process removes on exit, for its children to remove if it cannot."""
        if (os.getpid(), folder) not in self._folders:
            self._folders.append((os.getpid(), folder))

    def own_folders(self) -> list[str]:
        return [folder for owner, folder in self._folders if owner == os.getpid()]


companions = Companions()
