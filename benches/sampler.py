"""Looks at a running controller's process tree from outside."""

import contextlib
import time

import psutil

SSH_CLIENTS = {"ssh", "scp", "sftp"}
WAITERS = {"sleep", "flock"}
GONE = (psutil.Error, OSError)


def cpu_seconds(pid: int) -> float:
    """A process's own CPU time. /proc counts in ticks of 10 ms, too coarse for a process that idles."""
    return time.clock_gettime((~pid << 3) | 2)  # Linux's number for the clock, as clock_getcpuclockid makes it.


class Sampler:
    """Samples this process's descendants. `server` is the pid of the sshd under which the targets run."""

    def __init__(self, server: int | None, memory: bool):
        self.server = server
        self.memory = memory
        self.samples = []
        self.ssh_cpu = {}

    def sample(self):
        waiting_before = self._waiting()
        moment = time.monotonic()
        cpu = pss = 0
        for process in psutil.Process().children(recursive=True):
            with contextlib.suppress(*GONE):
                own, times = cpu_seconds(process.pid), process.cpu_times()
                cpu += own + times.children_user + times.children_system
                if process.name() in SSH_CLIENTS:
                    self.ssh_cpu[process.pid] = own
                elif self.memory:
                    pss += process.memory_full_info().pss
        # Counted on both sides, so that a sample that straddles the end of a wait does not pass as steady.
        waiting = min(waiting_before, self._waiting())
        self.samples.append({"time": moment, "cpu": cpu, "pss": pss, "waiting": waiting})

    def _waiting(self) -> int:
        """How many targets are in the middle of their wait."""
        count = 0
        for process in psutil.Process(self.server).children(recursive=True) if self.server else ():
            with contextlib.suppress(*GONE):
                count += process.name() in WAITERS
        return count
