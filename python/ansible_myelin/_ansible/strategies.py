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
from ansible.executor.task_queue_manager import TaskQueueManager
from ansible.plugins import strategy as strategies
from ansible.plugins.strategy import StrategyBase
from ansible.utils.display import Display

from ansible_myelin._ansible import (
    changes,
    other_patches,
    recipes,
    snapshots,
    speed,
    station,
    switch,
    vetting,
    warned,
    write_locks,
)
from ansible_myelin._ansible import session as sessions
from ansible_myelin._ansible.handle import JobHandle
from ansible_myelin._ansible.session import Session
from ansible_myelin._insight.observer import Observer
from ansible_myelin._pool import companions
from ansible_myelin._pool import scope as scopes
from ansible_myelin._settings import Settings
from ansible_myelin._wrapping import Function, around


class _Clock:
    """Stands in for the `time` module in strategies, whose polling loops then sleep until something happens."""

    def __getattr__(self, name: str) -> Any:
        return getattr(time, name)

    def sleep(self, seconds: float) -> None:
        # Only the session's own strategy: a plugin may be running another play inside this one.
        if session := sessions.of(sys._getframe(1).f_locals.get("self")):
            session.pause(seconds)
        else:
            time.sleep(seconds)


def _make_worker(*args: Any, **kwargs: Any) -> Any:
    queue = args[0] if args else kwargs["final_q"]
    return JobHandle(queue, args, kwargs) if isinstance(queue, Session) else WorkerProcess(*args, **kwargs)


def _starts_its_own_workers(strategy: Any) -> str | None:
    for ancestor in type(strategy).__mro__:
        module = sys.modules.get(ancestor.__module__)
        if getattr(module, "WorkerProcess", None) is WorkerProcess:
            return f"the strategy in {ancestor.__module__} starts worker processes by itself. Use another strategy."
    return None


def _replaced_worker() -> str | None:
    if strategies.WorkerProcess is not _make_worker:
        return "another tool has replaced Ansible's WorkerProcess. Use one of the two."
    if methods := other_patches.needing_stock_workers():
        return f"another tool has patched WorkerProcess.{methods[0]}, which Myelin would bypass. Use one of the two."
    return None


def _runs_unvetted_code(strategy: Any, tqm: Any) -> bool:
    plugins = [strategy, *tqm._callback_plugins, getattr(tqm, "_stdout_callback", None)]
    return any(not getattr(plugin, "disabled", False) and not vetting.is_vetted(plugin) for plugin in plugins if plugin)


def _note_temporary_folders() -> None:
    folders = [multiprocessing.current_process()._config.get("tempdir")]  # type: ignore[attr-defined]
    folders.append(constants.DEFAULT_LOCAL_TMP)
    # A program may have imported Ansible and then forked, in which case they are its parent's.
    if f"ansible-local-{multiprocessing.current_process().pid}" in constants.DEFAULT_LOCAL_TMP:
        for folder in filter(None, folders):
            companions.remove_if_killed(folder)


def install(settings: Settings, observer: Observer, prepare_play: Callable[[], str | None]) -> None:
    warned.install()
    speed.install()
    vetting.install(settings.trusted_plugins)
    recipes.install()
    changes.install()
    write_locks.install()
    if strategies.WorkerProcess is WorkerProcess:
        strategies.WorkerProcess = _make_worker
    strategies.time = _Clock()

    @around(StrategyBase, "__init__")
    def _(initialise: Function, strategy: Any, tqm: Any) -> None:
        sessions.end_for(tqm)
        # A play that a plugin runs from inside another play or a job stays stock.
        if sessions.current is not None or scopes.current() is not None:
            initialise(strategy, tqm)
        elif reason := prepare_play() or _starts_its_own_workers(strategy) or _replaced_worker():
            station.close()
            switch.stand_down(settings, reason)
            initialise(strategy, tqm)
        else:
            switch.show_log_at_high_verbosity()
            _note_temporary_folders()
            _use_clock_in(type(strategy))
            snapshots.is_thorough = _runs_unvetted_code(strategy, tqm)
            Session(strategy, station.open_for(strategy, tqm, settings, observer)).begin(initialise)

    @around(TaskQueueManager, "cleanup")
    def _(clean_up: Function, tqm: Any) -> None:
        sessions.end_for(tqm)
        if station.current and station.current.tqm is tqm:
            station.current.close()
        if sessions.current is None and scopes.current() is None and (summary := observer.run_ended()):
            Display().display(summary)
        clean_up(tqm)

    _install_event_hooks()
    if os.environ.get("_MYELIN_AUDIT"):
        from ansible_myelin._ansible import audit

        audit.install()


def _use_clock_in(kind: type) -> None:
    for ancestor in kind.__mro__:
        if ancestor.__module__.rpartition(".")[2] == "free" and ancestor.__module__.startswith("ansible"):
            vars(importlib.import_module(ancestor.__module__))["time"] = strategies.time


def _install_event_hooks() -> None:
    @around(StrategyBase, "_queue_task")
    def _(queue: Function, strategy: Any, host: Any, task: Any, task_vars: Any, play_context: Any) -> None:
        if session := sessions.of(strategy):
            session.queue(task, lambda: queue(strategy, host, task, task_vars, play_context))
        else:
            queue(strategy, host, task, task_vars, play_context)

    @around(StrategyBase, "_process_pending_results")
    def _(process: Function, strategy: Any, *args: Any, **kwargs: Any) -> Any:
        if session := sessions.of(strategy):
            if not strategy._results:
                session.wait(0)
            if not strategy._results:
                return []
            session.note_progress()
        return process(strategy, *args, **kwargs)

    @around(StrategyBase, "_execute_meta")
    def _(execute: Function, strategy: Any, *args: Any, **kwargs: Any) -> Any:
        if session := sessions.of(strategy):
            session.note_progress()
        return execute(strategy, *args, **kwargs)
