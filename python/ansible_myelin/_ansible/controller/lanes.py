"""Choosing a job's lane. A worker that then finds it unsuitable hands the job back, and it comes here again."""

import functools
from collections.abc import Callable
from typing import Any

from ansible_myelin._ansible.compat import features
from ansible_myelin._ansible.controller import other_patches
from ansible_myelin._ansible.controller.publisher import Publisher
from ansible_myelin._ansible.controller.variables import VariableSources
from ansible_myelin._ansible.installation import Installation
from ansible_myelin._ansible.plugins import in_every_job
from ansible_myelin._ansible.plugins.lists import Safety
from ansible_myelin._ansible.plugins.lookahead import Lookahead
from ansible_myelin._ansible.protocol.notes import UnvettedPlugins
from ansible_myelin._pool import limits
from ansible_myelin._pool.jobs import Assignment, Lane, Verdict
from ansible_myelin._pool.reasons import Reason

_EDITING_INVENTORY = frozenset({"add_host", "group_by"})
# Actions that never leave the controller.
_COMPUTING = _EDITING_INVENTORY | {
    *("assert", "debug", "fail", "include_role", "include_tasks", "include_vars", "set_fact", "set_stats"),
    "validate_argument_spec",
}


def _fork(reason: Reason | None) -> Assignment:
    return Assignment(Lane.FORK, reason)


class Lanes:
    def __init__(self, installation: Installation, publisher: Publisher, manager: Any) -> None:
        self._installation, self._publisher, self._manager = installation, publisher, manager
        # Connection names that turned out to be unvetted plugins. Every later task would load them again.
        self._connections: set[str] = set()
        # Unvetted plugins that every job's variables go through.
        self._in_every_job: list[str] = []
        # Modules whose patches run in jobs, and may read what has changed in the controller since a worker's fork.
        self._patching_tools: list[str] = []
        self._has_own_vars_plugin = False
        self._is_examined_for = -1
        # Until then, reading each task in advance would be wasted.
        self._has_met_unvetted_plugin = False
        self._begins_with_unvetted_plugin: Callable[[Any], bool] = lambda _: False

    def choose(
        self, arguments: dict[str, Any], sources: VariableSources | Reason, most_shared: Lane, needed: Assignment | None
    ) -> Assignment:
        """`arguments` are those of the WorkerProcess, and `needed` is what a job of the same task was found to need."""
        task = arguments["task"]

        # What holds for the whole run.
        if most_shared is Lane.FORK:
            return _fork(Reason.PROCESS_MODEL)
        if self._installation.upstream_has_changed:
            return _fork(Reason.UPSTREAM_CHANGED)
        if limits.limits_cpu_time():
            return _fork(Reason.LIMIT)
        if features.logs_reads_of_variables():
            return _fork(Reason.DEBUG_OUTPUT)

        # A worker makes the job's variables again, so it needs their sources as they were.
        if isinstance(sources, Reason):
            return _fork(sources)
        if sources.task is not task or sources.host is not arguments["host"]:
            return _fork(Reason.VARIABLES_TOUCHED)

        # The job is known to run code that nobody has vouched for.
        if other_patches.patched_methods():
            return _fork(Reason.WRAPPED_WORKER)
        if sources.action is Safety.UNVETTED or (self._connections and _connection(arguments) in self._connections):
            return _fork(Reason.UNVETTED_PLUGIN)
        if needed and needed.lane is Lane.FORK:
            return needed

        # The workers must be told what has changed in the controller, or be replaced.
        if reason := self._publisher.update(sources):
            return _fork(reason)
        is_unobserved = self._installation.snapshots.is_thorough and not self._publisher.has_generation
        if is_unobserved or self._is_examined_for != self._publisher.invalidations:
            self._examine_controller()
        if self._in_every_job:
            return _fork(Reason.UNVETTED_PLUGIN)
        if self._patching_tools:
            return _fork(Reason.WRAPPED_WORKER)
        if self._has_met_unvetted_plugin and self._begins_with_unvetted_plugin(task):
            return _fork(Reason.UNVETTED_PLUGIN)
        description = self._publisher.describe(arguments, sources, with_plugin_vars=self._has_own_vars_plugin)
        if isinstance(description, Reason):
            return _fork(description)

        # A timeout is a signal, which only a main thread can have.
        needs_process = needed or sources.action is not Safety.THREAD_SAFE or task.timeout or "{" in task.action
        lane = Lane.PERSISTENT if needs_process else most_shared
        return Assignment(lane, None, self._publisher.journal, description)

    def _examine_controller(self) -> None:
        """Find the unvetted plugins and other tools' patches that new workers would inherit from the controller."""
        self._is_examined_for, vetting = self._publisher.invalidations, self._installation.vetting
        lookahead = Lookahead(vetting, self._installation.snapshots.is_thorough)
        self._begins_with_unvetted_plugin = functools.lru_cache(64)(lookahead.begins_with_unvetted_plugin)
        plugins = in_every_job.plugins(vetting, self._manager)
        self._in_every_job = [name for name, safety in plugins.items() if safety is Safety.UNVETTED]
        self._has_own_vars_plugin = any(
            name.startswith("vars:") and safety is not Safety.THREAD_SAFE for name, safety in plugins.items()
        )
        self._patching_tools = [name for name in other_patches.in_jobs() if not vetting.trusts_module(name)]

    def note_job_ended(self, arguments: dict[str, Any], verdict: Verdict) -> set[str]:
        """Gives the names of the plugins that kept the job out of the kept workers."""
        used = verdict.note(UnvettedPlugins)
        self._has_met_unvetted_plugin |= bool(used)
        if any(name.startswith("connection:") for name in used) and (connection := _connection(arguments)):
            self._connections.add(connection)
        return {name.partition(":")[2] for name in (*used, *self._in_every_job)}


def _connection(arguments: dict[str, Any]) -> str | None:
    if arguments["task"].delegate_to:
        return None
    name = arguments["task_vars"].get("ansible_connection") or arguments["task"].connection
    return name if isinstance(name, str) and "{" not in name else None


def _action_of(task: Any) -> str:
    return str(task.action).rpartition(".")[2]


def waits(task: Any) -> bool | None:
    """Whether the job will wait for a target. None if that depends on its variables."""
    return False if _action_of(task) in _COMPUTING else None if task.when else True


def edits_inventory_in_mid_job(task: Any) -> bool:
    return features.HAS_INVENTORY_RPC and _action_of(task) in _EDITING_INVENTORY
