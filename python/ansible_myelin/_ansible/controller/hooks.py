"""Binding a session into each strategy. The strategies' own loops stay as they are."""

import importlib
import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from typing import Any

from ansible import constants
from ansible.executor.process.worker import WorkerProcess
from ansible.plugins import strategy as strategies
from ansible.utils.display import Display

from ansible_myelin._ansible.controller import other_patches
from ansible_myelin._ansible.controller.handle import JobHandle
from ansible_myelin._ansible.controller.pool import WorkerPool
from ansible_myelin._ansible.controller.publisher import Publisher
from ansible_myelin._ansible.controller.session import Session
from ansible_myelin._ansible.controller.variables import VariableRecorder
from ansible_myelin._ansible.installation import Installation
from ansible_myelin._insight.observer import Observer
from ansible_myelin._patching import Function, Need, PatchSet, Process, around, on_instance, replaces
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.companions import companions
from ansible_myelin._pool.jobs import WorkerMain
from ansible_myelin._pool.reasons import Reason

_STRATEGY = "ansible.plugins.strategy:"


class _Clock:
    """Stands in for the `time` module in strategies, whose polling loops then sleep until something happens."""

    def __init__(self, session_of: Callable[[Any], Session | None]) -> None:
        self._session_of = session_of

    def __getattr__(self, name: str) -> Any:
        return getattr(time, name)

    def sleep(self, seconds: float) -> None:
        # Only the session's own strategy: a plugin may be running another play inside this one.
        if session := self._session_of(sys._getframe(1).f_locals.get("self")):
            session.pause(seconds)
        else:
            time.sleep(seconds)


def _make_worker(*args: Any, **kwargs: Any) -> Any:
    queue = args[0] if args else kwargs["final_q"]
    return JobHandle(queue, args, kwargs) if isinstance(queue, Session) else WorkerProcess(*args, **kwargs)


def starts_its_own_workers(strategy: Any) -> str | None:
    for ancestor in type(strategy).__mro__:
        module = sys.modules.get(ancestor.__module__)
        if module is not strategies and getattr(module, "WorkerProcess", None) is WorkerProcess:
            return f"the strategy in {ancestor.__module__} starts worker processes by itself. Use another strategy."
    return None


def replaced_worker() -> str | None:
    if strategies.WorkerProcess is not _make_worker:
        return "another tool has replaced Ansible's WorkerProcess. Use one of the two."
    if methods := other_patches.needing_stock_workers():
        return f"another tool has patched WorkerProcess.{methods[0]}, which Myelin would bypass. Use one of the two."
    return None


def _note_temporary_folders() -> None:
    folders = [multiprocessing.current_process()._config.get("tempdir")]  # type: ignore[attr-defined]
    folders.append(constants.DEFAULT_LOCAL_TMP)
    # A program may have imported Ansible and then forked. The folders are then its parent's, and must stay.
    if f"ansible-local-{multiprocessing.current_process().pid}" in constants.DEFAULT_LOCAL_TMP:
        for folder in filter(None, folders):
            companions.remove_if_killed(folder)


class Controller(PatchSet):
    """Owns the present play's session and the pool. A child, which may run plays of its own, has neither."""

    name = "strategy"
    need = Need.EVERYTHING
    processes = Process.CONTROLLER

    def __init__(
        self,
        installation: Installation,
        observer: Observer,
        worker_main: WorkerMain,
        accepts_play: Callable[[Any], bool],
    ) -> None:
        self._installation, self._observer = installation, observer
        self._worker_main, self._accepts_play = worker_main, accepts_play
        self.recorder = VariableRecorder(installation.snapshots)
        self._latest_session: Session | None = None
        self._latest_pool: WorkerPool | None = None
        self._clock = _Clock(self._session_of)
        os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        for each in (self._latest_session, self._latest_pool):
            if each:
                each.is_open = False

    @property
    def _session(self) -> Session | None:
        return self._latest_session if self._latest_session and self._latest_session.is_open else None

    @property
    def _pool(self) -> WorkerPool | None:
        return self._latest_pool if self._latest_pool and self._latest_pool.is_open else None

    def publisher(self) -> Publisher | None:
        return pool.publisher if (pool := self._pool) else None

    def _session_of(self, strategy: Any) -> Session | None:
        session = self._latest_session
        return session if session and session.is_open and session.strategy is strategy else None

    def _end_session_of(self, tqm: Any) -> None:
        """For a strategy that never cleaned up."""
        if (session := self._session) and session.tqm is tqm:
            session.end()

    def _pool_for(self, strategy: Any, tqm: Any) -> WorkerPool:
        if pool := self._pool:
            if pool.tqm is tqm and pool.strategy_class is type(strategy):
                return pool
            pool.close(Reason.NEW_STRATEGY)
        self._latest_pool = WorkerPool(
            strategy, tqm, self._installation, self._observer, self.recorder, self._worker_main
        )
        return self._latest_pool

    def _runs_unvetted_code(self, strategy: Any, tqm: Any) -> bool:
        plugins = filter(None, [strategy, *tqm._callback_plugins, getattr(tqm, "_stdout_callback", None)])
        return not all(
            getattr(each, "disabled", False) or self._installation.vetting.is_vetted(each) for each in plugins
        )

    @around(_STRATEGY + "StrategyBase.__init__(tqm)", "Each play or batch gets a session")
    def begin_session(self, initialise: Function, strategy: Any, tqm: Any) -> None:
        self._end_session_of(tqm)
        # A play that a plugin runs from inside another play or a job stays stock.
        if self._session is not None or scopes.current() is not None:
            initialise(strategy, tqm)
        elif not self._accepts_play(strategy):
            if pool := self._pool:
                pool.close(Reason.NEW_STRATEGY)
            initialise(strategy, tqm)
        else:
            _note_temporary_folders()
            for name in (ancestor.__module__ for ancestor in type(strategy).__mro__):
                if name.rpartition(".")[2] == "free" and name.startswith("ansible"):
                    self.apply(self.waiting_clock_of_free, importlib.import_module(name))
            self._installation.snapshots.is_thorough |= self._runs_unvetted_code(strategy, tqm)
            self._latest_session = Session(strategy, self._pool_for(strategy, tqm))
            self._latest_session.begin(initialise)

    @around("ansible.executor.task_queue_manager:TaskQueueManager.cleanup", "Workers end with the run")
    def end_run(self, clean_up: Function, tqm: Any) -> None:
        self._end_session_of(tqm)
        if (pool := self._pool) and pool.tqm is tqm:
            pool.close()
            self._latest_session = self._latest_pool = None
        if self._session is None and scopes.current() is None and (summary := self._observer.run_ended()):
            Display().display(summary)
        clean_up(tqm)

    @replaces(_STRATEGY + "WorkerProcess", "The strategy gets a handle on a job, and not a process")
    def job_handles(self, present: Any) -> Any:
        return _make_worker if present is WorkerProcess else present

    @replaces(_STRATEGY + "time", "Polling loops sleep until something happens")
    def waiting_clock(self, _: object) -> _Clock:
        return self._clock

    @on_instance("ansible.plugins.strategy.free:time", "Polling loops sleep until something happens")
    def waiting_clock_of_free(self, _: object) -> _Clock:
        return self._clock

    @around(
        _STRATEGY + "StrategyBase._queue_task(host, task, task_vars, play_context)", "A slot is awaited, not polled"
    )
    def queue_task(
        self, queue: Function, strategy: Any, host: Any, task: Any, task_vars: Any, play_context: Any
    ) -> None:
        if session := self._session_of(strategy):
            session.queue(task, lambda: queue(strategy, host, task, task_vars, play_context))
        else:
            queue(strategy, host, task, task_vars, play_context)

    @around(_STRATEGY + "StrategyBase._process_pending_results(iterator)", "Results are read in the main thread")
    def take_results(self, process: Function, strategy: Any, *args: Any, **kwargs: Any) -> Any:
        if session := self._session_of(strategy):
            if not strategy._results:
                session.poll()
            if not strategy._results:
                return []
            session.note_progress()
        return process(strategy, *args, **kwargs)

    @around(_STRATEGY + "StrategyBase._execute_meta", "A meta task is progress, after which waits are short again")
    def note_meta(self, execute: Function, strategy: Any, *args: Any, **kwargs: Any) -> Any:
        if session := self._session_of(strategy):
            session.note_progress()
        return execute(strategy, *args, **kwargs)
