"""The one place where the agent waits: for the clock, for signals, and for word from a run."""

import contextlib
import os
import signal
import sys
import time
from types import FrameType

from ansible_myelin._native import ResultQueue

_LONGEST_POLL_SECONDS = 3600


class Inbox:
    def __init__(self) -> None:
        self.queue = ResultQueue()
        self.stop_signal: str | None = None
        self._run_requested = False
        self._pid = os.getpid()
        self._reaps = False
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1):
            signal.signal(number, self._note)

    def reap_adopted(self) -> None:
        """From now on. As a container's first process, the agent inherits every daemon that a run leaves."""
        self._reaps = sys.platform == "linux"
        signal.signal(signal.SIGCHLD, self._note)

    def poll(self, deadline: float, run_pid: int | None = None) -> list[tuple[int, int | None, bytes | None]]:
        """Wait once, until `deadline` at the latest. A signal ends the wait. The run is left unreaped."""
        if self._reaps:
            _reap_all_but(run_pid)
        return self.queue._poll(min(max(deadline - time.monotonic(), 0), _LONGEST_POLL_SECONDS))

    def sleep_until(self, deadline: float) -> None:
        """Returns early if the agent is to stop, or has been asked for a run since the last sleep."""
        while not (self.stop_signal or self._run_requested) and time.monotonic() < deadline:
            self.poll(deadline)
        self._run_requested = False

    def _note(self, number: int, _frame: FrameType | None) -> None:
        if os.getpid() != self._pid:
            return
        if number == signal.SIGUSR1:
            self._run_requested = True
        elif number != signal.SIGCHLD:
            self.stop_signal = signal.Signals(number).name
        self.queue._wake()


def _reap_all_but(pid: int | None) -> None:
    with contextlib.suppress(ChildProcessError):
        while (ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)) and ended.si_pid != pid:
            os.waitpid(ended.si_pid, 0)
