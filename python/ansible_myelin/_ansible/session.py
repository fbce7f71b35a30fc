"""One strategy's run: a play, or one batch of it."""

import collections
import os
import queue
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.plugins import strategy as strategies
from ansible.utils.display import Display

from ansible_myelin._ansible import features, messages
from ansible_myelin._ansible.speed import events
from ansible_myelin._ansible.station import Station
from ansible_myelin._pool import stop_signals
from ansible_myelin._pool.jobs import NoWorkerError, Result
from ansible_myelin._wrapping import Function

if TYPE_CHECKING:
    from ansible_myelin._ansible.handle import JobHandle

_display = Display()
_LONGEST_WAIT = 1.0
# How long a worker that is running its exit handlers, or waiting for its threads, keeps its slot.
_LONGEST_EXIT = 30.0

current: "Session | None" = None


def _forget() -> None:
    global current
    current = None


os.register_at_fork(after_in_child=_forget)


def of(strategy: Any) -> "Session | None":
    return current if current and current.strategy is strategy else None


def end_for(tqm: Any) -> None:
    """For a strategy that never cleaned up."""
    if current and current.tqm is tqm:
        current.end()


def _exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except (ProcessLookupError, PermissionError):
        return False
    return True


class _WakingQueue(queue.Queue[Any]):
    def __init__(self, wake: Callable[[], None]) -> None:
        super().__init__()
        self._wake = wake

    def put(self, item: Any, block: bool = True, timeout: float | None = None) -> None:
        super().put(item, block, timeout)
        self._wake()


class Session:
    """Also stands in for the strategy's `FinalQueue`.

    Ansible's result loop runs in the main thread, whenever that waits, and not in a thread of its own.
    So an error in it cannot hang the run, and no fork can catch it holding a lock.
    """

    def __init__(self, strategy: Any, station: Station) -> None:
        self.strategy = strategy
        self.station = station
        self.tqm = tqm = station.tqm
        self._observer = station.observer
        station.model.expect(len(tqm._workers))
        self._stock_queue = tqm._final_q
        self._running: dict[JobHandle, None] = {}
        self._free_slots = dict.fromkeys(range(len(tqm._workers)))
        # For slots whose job is over and whose worker is exiting: its pid, and when to stop waiting for it.
        self._exiting: dict[int, tuple[int, float]] = {}
        self._inbox: collections.deque[Any] = collections.deque()
        self._is_delivering = False
        self._is_waiting = False
        self._is_queueing = False
        self._idle_time = 0.0
        self._polls = 0

    def begin(self, initialise: Function) -> None:
        global current
        stop_signals.obey_as_first_process()
        self._interruption = stop_signals.Interruption()
        self.tqm._final_q = self
        current = self
        initialise(self.strategy, self.tqm)
        # The thread that upstream has just started finds the sentinel, and ends.
        self.strategy._results_thread.join()
        if features.HAS_INVENTORY_RPC:
            self.strategy._rpc_queue = _WakingQueue(self.station.model.wake)
        events.play_changed(self.strategy)

    def end(self) -> None:
        _forget()
        self._interruption.close()
        events.play_changed(None)
        self.tqm._final_q = self._stock_queue
        # It refers to the model, whose descriptors must close with the station.
        self.strategy._rpc_queue = queue.Queue()
        try:
            if self._running or not self.station.outlasts_plays:
                self.station.close()
        finally:
            for handle in self._running:
                handle.is_running = False
                if handle.worker_pid:
                    self._observer.job_ended(handle, ())

    # The strategy's side of FinalQueue.

    def get(self) -> Any:
        return self._inbox.popleft() if self._inbox and self._is_delivering else strategies.StrategySentinel()

    def put(self, message: Any) -> None:
        if not isinstance(message, strategies.StrategySentinel):
            self._inbox.append(message)
        elif current is self:
            try:
                grace = constants.WORKER_SHUTDOWN_POLL_COUNT * constants.WORKER_SHUTDOWN_POLL_DELAY
                # On Ctrl-C, stock's workers have had the signal too, and so use none of that time.
                deadline = time.monotonic() + (0 if isinstance(sys.exception(), KeyboardInterrupt) else grace)
                while (self._running or self._exiting) and (left := deadline - time.monotonic()) > 0:
                    self.wait(left)
                if not self._running:
                    self.wait(0)
            finally:
                self.end()

    # Jobs.

    def queue(self, task: Any, queue_in_strategy: Callable[[], None]) -> None:
        """Have a slot ready, so that the strategy need not search for one."""
        if task.throttle:
            # Which slots count depends on a template that only the strategy may render.
            self.strategy._cur_worker = 0
        else:
            while not self._free_slots and (self._running or self._exiting):
                self._interruption.raise_if_dropped()
                self.wait(_LONGEST_WAIT)
            self.strategy._cur_worker = next(iter(self._free_slots), 0)
        self._is_queueing = True
        try:
            queue_in_strategy()
        finally:
            self._is_queueing = False

    def start(self, handle: "JobHandle") -> None:
        self._running[handle] = None
        self._interruption.raise_if_dropped()
        self._exiting.pop(handle.slot, None)
        self._free_slots.pop(handle.slot, None)
        self.note_progress()
        try:
            self.station.model.put_job(handle)
            while self.station.model.has_backlog:
                self._interruption.raise_if_dropped()
                self.wait(_LONGEST_WAIT)
        except NoWorkerError as error:
            raise AnsibleError(str(error)) from None
        except (OSError, EOFError, AssertionError) as error:
            # The strategy would swallow these, and the task would be skipped without a word.
            raise AnsibleError(f"Myelin could not start a job: {type(error).__name__}: {error}") from error

    # Waiting.

    def note_progress(self) -> None:
        self._idle_time = 0.0

    def pause(self, seconds: float) -> None:
        """In place of a polling loop's sleep. The longer nothing has happened, the longer it lasts."""
        self._interruption.raise_if_dropped()
        has_work = bool(self.strategy._results) and not self._is_queueing
        timeout, self._idle_time = self._idle_time, min(_LONGEST_WAIT, max(seconds, self._idle_time * 8))
        self.wait(0 if has_work else timeout if self._running else min(timeout, seconds))

    def note_poll(self) -> None:
        """A strategy that only ever asks whether its workers are alive must still see them finish."""
        self._polls += 1
        if self._polls > 100 + 4 * len(self.tqm._workers) and current is self:
            self.wait(0.01)

    def wait(self, timeout: float) -> None:
        """Wait once for workers, and pass on what they sent."""
        if self._is_waiting:
            return
        self._is_waiting = True
        self._polls = 0
        try:
            for result in self.station.model.get_results(timeout):
                self._take(result)
            if self._exiting:
                self._free_slots_of_exited()
            self._deliver()
            if features.HAS_INVENTORY_RPC and self.strategy._rpc_queue.queue:
                self.strategy._process_rpc_queue()
            if notice := self._observer.stall_notice(self._running):
                _display.display(notice, stderr=True)
        except NoWorkerError as error:
            raise AnsibleError(str(error)) from None
        finally:
            self._is_waiting = False

    def _take(self, result: Result) -> None:
        handle: JobHandle | None = result.job  # type: ignore[assignment]
        if (message := messages.read(handle, result.payload, result.verdict)) is not None:
            self._inbox.append(message)
        if handle and result.verdict:
            del self._running[handle]
            # In stock a slot is taken until its worker has exited, so with one slot the next task comes after that.
            if result.verdict.retire and all(other.worker_pid != handle.worker_pid for other in self._running):
                self._exiting[handle.slot] = handle.worker_pid, time.monotonic() + _LONGEST_EXIT
            else:
                self._free_slots[handle.slot] = None
            self._observer.job_ended(handle, handle.finish(result.verdict))

    def _free_slots_of_exited(self) -> None:
        for slot, (pid, deadline) in list(self._exiting.items()):
            if not _exists(pid) or time.monotonic() > deadline:
                del self._exiting[slot]
                self._free_slots[slot] = None

    def _deliver(self) -> None:
        self._is_delivering = True
        try:
            # The loop gives up on an OSError, such as a closed pipe. The strategy will meet that soon itself.
            while self._inbox:
                strategies.results_thread_main(self.strategy)
        finally:
            self._is_delivering = False
