"""One strategy's run: a play, or one batch of it."""

import collections
import contextlib
import multiprocessing
import os
import queue
import sys
import time
from collections.abc import Callable
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.plugins import strategy as strategies
from ansible.utils.display import Display

from ansible_myelin._ansible.common import events
from ansible_myelin._ansible.compat import features
from ansible_myelin._ansible.controller import results
from ansible_myelin._ansible.controller.handle import JobHandle
from ansible_myelin._ansible.controller.pool import WorkerPool
from ansible_myelin._insight.loops import LoopRecord
from ansible_myelin._insight.profile import Profile
from ansible_myelin._patching import Function, Need, PatchSet, Process, on_instance
from ansible_myelin._pool.controller import stop_signals
from ansible_myelin._pool.jobs import NoWorkerError, Result, Verdict

_display = Display()
_LONGEST_WAIT = 1.0
# How long a worker that is running its exit handlers, or waiting for its threads, keeps its slot.
_LONGEST_EXIT = 30.0


def _exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def _flush_output() -> None:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        # As at a fork, a closed stream does not stop the run.
        with contextlib.suppress(OSError, ValueError):
            stream.flush()


class _WakingQueue(queue.Queue[Any]):
    def __init__(self, wake: Callable[[], None]) -> None:
        super().__init__()
        self._wake = wake

    def put(self, item: Any, block: bool = True, timeout: float | None = None) -> None:
        super().put(item, block, timeout)
        self._wake()


class Queues(PatchSet):
    """The queues through which workers reach one strategy."""

    name = "queues"
    need = Need.EVERYTHING
    processes = Process.CONTROLLER
    # The session runs the result loop itself, and ends on the sentinel.
    relies_on = ("ansible.plugins.strategy:results_thread_main", "ansible.plugins.strategy:StrategyBase.cleanup")

    def __init__(self, session: "Session") -> None:
        self._session = session

    @on_instance("ansible.executor.task_queue_manager:TaskQueueManager._final_q", "Results come on Myelin's channels")
    def own_queue(self, _: object) -> "Session":
        return self._session

    @on_instance(
        "ansible.plugins.strategy:StrategyBase._rpc_queue",
        "A worker's request wakes the controller",
        features.WITH_INVENTORY_RPC,
    )
    def waking_queue(self, _: object) -> _WakingQueue:
        return _WakingQueue(self._session.pool.model.wake)


class Session:
    """Also stands in for the strategy's `FinalQueue`.

    Ansible's result loop runs in the main thread, whenever that waits, and not in a thread of its own.
    So an error in it cannot hang the run, and no fork can catch it holding a lock.
    """

    def __init__(self, strategy: Any, pool: WorkerPool) -> None:
        self.strategy = strategy
        self.pool = pool
        self.tqm = tqm = pool.tqm
        self._observer = pool.observer
        self._profile = pool.observer.profile
        pool.model.expect(len(tqm._workers))
        self._running: dict[JobHandle, None] = {}
        # Jobs that have ended and still have their slots, each with its result, and whether its worker is exiting.
        self._ended: list[tuple[JobHandle, Any, bool]] = []
        self._has_started_job = False
        self._has_unflushed_results = False
        self._free_slots = dict.fromkeys(range(len(tqm._workers)))
        # For slots whose job is over and whose worker is exiting: its pid, and when to stop waiting for it.
        self._exiting: dict[int, tuple[int, float]] = {}
        self._inbox: collections.deque[Any] = collections.deque()
        self._is_delivering = False
        self._is_waiting = False
        self._is_queueing = False
        self._idle_time = 0.0
        self._polls = 0
        self.is_open = False

    def begin(self, initialise: Function) -> None:
        patches = Queues(self)
        stop_signals.obey_as_first_process()
        self._interruption = stop_signals.Interruption()
        self._undoing = contextlib.ExitStack()
        self._undoing.callback(patches.apply(patches.own_queue, self.tqm))
        self.is_open = True
        initialise(self.strategy, self.tqm)
        # The thread that upstream has just started finds the sentinel, and ends.
        self.strategy._results_thread.join()
        if features.HAS_INVENTORY_RPC:
            self._undoing.callback(patches.apply(patches.waking_queue, self.strategy))
        events.play_changed(self.strategy)
        if self._profile:
            in_lockstep = any(kind.__module__.endswith(".strategy.linear") for kind in type(self.strategy).__mro__)
            self._profile.batch_began(self.tqm._forks, in_lockstep=in_lockstep)

    def end(self) -> None:
        self.is_open = False
        self._interruption.close()
        events.play_changed(None)
        # The strategy's queue of requests refers to the model, whose descriptors must close with the pool.
        self._undoing.close()
        try:
            if self._running or not self.pool.outlasts_plays:
                self.pool.close()
        finally:
            for handle, *_ in self._ended:
                handle.is_running = False
            for handle in self._running:
                handle.is_running = False
                if handle.worker_pid:
                    self._observer.job_ended(handle, Verdict(), ())
            if self._profile:
                self._profile.batch_ended()

    # The strategy's side of FinalQueue.

    def get(self) -> Any:
        return self._inbox.popleft() if self._inbox and self._is_delivering else strategies.StrategySentinel()

    def put(self, message: Any) -> None:
        if not isinstance(message, strategies.StrategySentinel):
            self._inbox.append(message)
        elif self.is_open:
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
            # Under `throttle`, the usable slots depend on a template that only the strategy may render.
            self.strategy._cur_worker = 0
        else:
            while not self._free_slots and (self._running or self._ended or self._exiting):
                self._interruption.raise_if_dropped()
                self._wait_for_slot(_LONGEST_WAIT)
            self.strategy._cur_worker = next(iter(self._free_slots), 0)
        self._is_queueing = True
        try:
            queue_in_strategy()
        finally:
            self._is_queueing = False

    def start(self, handle: JobHandle) -> None:
        # In stock, starting a process flushes the output and reaps children. Nothing else flushes it.
        _flush_output()
        multiprocessing.active_children()
        self._has_started_job, self._has_unflushed_results = True, False
        self._running[handle] = None
        if self._profile:
            self._profile.job_began(handle)
        self._interruption.raise_if_dropped()
        self._exiting.pop(handle.slot, None)
        self._free_slots.pop(handle.slot, None)
        self.note_progress()
        try:
            self.pool.model.put_job(handle)
            while self.pool.model.has_backlog:
                self._interruption.raise_if_dropped()
                self.wait(_LONGEST_WAIT, has_more_jobs=True)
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
        if timeout == _LONGEST_WAIT and self._has_unflushed_results:
            # Stock may have printed them while it was still forking for other hosts.
            self._has_unflushed_results = False
            _flush_output()
        wait = self._wait_for_slot if self._profile and self._holds_hosts_back(self._profile) else self.wait
        wait(0 if has_work else timeout if self._running else min(timeout, seconds))

    def _holds_hosts_back(self, profile: Profile) -> bool:
        """`host_pinned` queues no job for a host until it has a slot for it."""
        is_pinned = getattr(self.strategy, "_host_pinned", False)
        return is_pinned and not self._free_slots and len(profile.batch_hosts) < len(self.strategy._hosts_cache)

    def _wait_for_slot(self, timeout: float) -> None:
        began = time.monotonic()
        self.wait(timeout)
        # There are fewer slots than forks if the batch is smaller.
        if self._profile and len(self.tqm._workers) >= self.tqm._forks:
            self._profile.forks_limited += time.monotonic() - began

    def note_poll(self) -> None:
        """A strategy that only ever asks whether its workers are alive must still see them finish."""
        self._polls += 1
        if self._polls > 100 + 4 * len(self.tqm._workers) and self.is_open:
            self.wait(0.01)

    def poll(self) -> None:
        """The strategy looks for results. Right after it has started a job, it may well have more to start."""
        has_more_jobs, self._has_started_job = self._has_started_job, False
        self.wait(0, has_more_jobs=has_more_jobs)

    def wait(self, timeout: float, *, has_more_jobs: bool = False) -> None:
        """Wait once for workers, and pass on what they sent.

        Stock forks for as many hosts as it has slots before the first of them ends. So while the strategy has more
        jobs to start, it is given no job's result, which those would see.
        """
        if self._is_waiting:
            return
        self._is_waiting = True
        self._polls = 0
        try:
            is_due = self._ended and not has_more_jobs and self._may_give_results()
            for result in self.pool.model.get_results(0 if is_due else timeout, has_more_jobs=has_more_jobs):
                self._take(result)
            if not has_more_jobs and self._may_give_results():
                self._release_ended()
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

    def _may_give_results(self) -> bool:
        return not (self.pool.model.has_backlog or self.pool.model.seconds_to_stay_still)

    def _take(self, result: Result) -> None:
        handle: JobHandle | None = result.job  # type: ignore[assignment]
        message = results.read(handle, result.payload, result.verdict)
        if handle and result.verdict:
            del self._running[handle]
            is_last = result.verdict.retire and all(other.worker_pid != handle.worker_pid for other in self._running)
            self._ended.append((handle, message, bool(is_last)))
            unvetted = self.pool.lanes.note_job_ended(handle.arguments, result.verdict)
            self.pool.publisher.note_job_ended(handle, result.verdict)
            self._observer.job_ended(handle, result.verdict, unvetted)
            handle.forget_variables()
        elif handle and isinstance(message, LoopRecord):
            if notice := self._observer.loop_ran(handle, handle.kind, message):
                _display.display(notice, stderr=True)
        elif message is not None:
            self._inbox.append(message)

    def _release_ended(self) -> None:
        for handle, message, is_exiting in self._ended:
            handle.is_running = False
            self._inbox.append(message)
            self._has_unflushed_results = True
            # In stock a slot is taken until its worker has exited, so with one slot the next task comes after that.
            if is_exiting:
                self._exiting[handle.slot] = handle.worker_pid, time.monotonic() + _LONGEST_EXIT
            else:
                self._free_slots[handle.slot] = None
        self._ended.clear()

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
