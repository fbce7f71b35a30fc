"""One budget for the memory that kept workers have gained since their forks.

A fork shares the controller's pages. A kept worker comes to own a copy of whatever it has loaded or written to, and
replacing it gives that back.
"""

from dataclasses import dataclass

from ansible_myelin._pool import cgroups
from ansible_myelin._pool.controller import proc

_BUDGET = 256 << 20
# A fork that is running a job owns up to this much too, so it is not charged.
_ALLOWANCE = 32 << 20
_ALLOWANCE_PER_THREAD = 1 << 20
# Measuring walks a worker's page tables, so it waits until the worker may have gained this much.
_STEP = 8 << 20


@dataclass
class _Account:
    # As `_activity` gave them when the worker was last measured.
    faulted: int = 0
    resident: int = 0
    threads: int = 0
    charge: int = 0


class Budget:
    def __init__(self) -> None:
        free = cgroups.free_memory()
        self._size = _BUDGET if free is None else min(_BUDGET, free // 4)
        self._accounts: dict[int, _Account] = {}
        self._spent = 0

    def charge(self, pid: int, threads: int) -> list[int]:
        """A worker has finished a job. Give the workers that must go, the largest first."""
        account = self._accounts.setdefault(pid, _Account())
        account.threads = max(account.threads, threads)
        faulted, resident = proc.activity(pid)
        # A page becomes private only by a fault. A huge page is one fault, but shows in the resident size.
        if faulted - account.faulted < _STEP and abs(resident - account.resident) < _STEP:
            return []
        charge = max(0, proc.private_bytes(pid, resident) - _ALLOWANCE - account.threads * _ALLOWANCE_PER_THREAD)
        self._spent += charge - account.charge
        account.faulted, account.resident, account.charge = faulted, resident, charge
        leaving = []
        while self._spent > self._size:
            leaving.append(max(self._accounts, key=lambda other: self._accounts[other].charge))
            self.forget(leaving[-1])
        return leaving

    def forget(self, pid: int) -> None:
        if account := self._accounts.pop(pid, None):
            self._spent -= account.charge
