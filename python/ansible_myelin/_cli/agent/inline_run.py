"""A run in the agent's own process, for --once. A thread does the supervising that a parent would."""

import os
import queue
import signal
import threading
from collections.abc import Callable
from types import FrameType

from ansible_myelin._cli.agent import playbook_run
from ansible_myelin._cli.agent.inbox import Inbox
from ansible_myelin._cli.agent.options import Options
from ansible_myelin._cli.agent.result import Result
from ansible_myelin._cli.agent.state import RunLock
from ansible_myelin._native import end_descendants


def run(options: Options, lock: RunLock, inbox: Inbox, finish: Callable[[Result], int]) -> int:
    """Gives what `finish` makes of the result. A run that will not stop ends the process with that status."""
    watchdog = _Watchdog(options.timeout, finish)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    watchdog.catch_sigterm()
    if inbox.stop_signal:
        return finish(Result.stopped(inbox.stop_signal))
    try:
        watchdog.start()
        # Newer releases of Ansible replace the handler with one that dies at once, leaving no record.
        result = playbook_run.run(options.playbook_args, lock, on_start=watchdog.catch_sigterm)
        signal.signal(playbook_run.INTERRUPT, signal.SIG_IGN)
    except KeyboardInterrupt:
        signal.signal(playbook_run.INTERRUPT, signal.SIG_IGN)
        result = Result.stopped(playbook_run.INTERRUPT.name)
    return finish(watchdog.dismiss() or result)


class _Watchdog(threading.Thread):
    def __init__(self, timeout: float | None, finish: Callable[[Result], int]) -> None:
        super().__init__(name="myelin-watchdog", daemon=True)
        self._timeout = timeout
        self._finish = finish
        self._pid = os.getpid()
        # Why to stop the run, or None when it has ended. A signal handler may put to this kind of queue.
        self._orders: queue.SimpleQueue[Result | None] = queue.SimpleQueue()
        self._run_ended = threading.Event()
        self._cut_short: Result | None = None

    def catch_sigterm(self) -> None:
        signal.signal(signal.SIGTERM, self._on_sigterm)

    def dismiss(self) -> Result | None:
        """Why the run was cut short, if it was."""
        self._run_ended.set()
        self._orders.put(None)
        self.join()
        return self._cut_short

    def run(self) -> None:
        try:
            self._cut_short = self._orders.get(timeout=self._timeout)
        except queue.Empty:
            self._cut_short = Result.timed_out(self._timeout or 0)
        if self._cut_short is None:
            return
        signal.pthread_kill(threading.main_thread().ident or 0, playbook_run.INTERRUPT)
        if not self._run_ended.wait(playbook_run.GRACE_SECONDS):
            status = self._finish(self._cut_short)
            end_descendants([(self._pid, None)])
            os._exit(status)

    def _on_sigterm(self, number: int, _frame: FrameType | None) -> None:
        if os.getpid() == self._pid:
            self._orders.put(Result.stopped(signal.Signals(number).name))
        else:
            # A forked worker has inherited this handler.
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
