"""The lane that a job starts in. A worker that meets something unforeseen can still retire."""

from typing import Any

from ansible_myelin._ansible.compat import features
from ansible_myelin._ansible.controller import other_patches
from ansible_myelin._ansible.controller.variables import VariableSources
from ansible_myelin._pool.jobs import Lane, Verdict
from ansible_myelin._pool.reasons import Reason

# Actions that never leave the controller.
_COMPUTING = frozenset(
    {
        "add_host",
        "assert",
        "debug",
        "fail",
        "group_by",
        "include_role",
        "include_tasks",
        "include_vars",
        "set_fact",
        "set_stats",
        "validate_argument_spec",
    }
)
_EDITING_INVENTORY = frozenset({"add_host", "group_by"})
# A prompt is answered to a process. An inventory edit cannot be applied under other running jobs.
_NEEDING_A_PROCESS = _EDITING_INVENTORY | {"pause"}


def _connection(arguments: dict[str, Any]) -> str | None:
    if arguments["task"].delegate_to:
        return None
    name = arguments["task_vars"].get("ansible_connection") or arguments["task"].connection
    return name if isinstance(name, str) and "{" not in name else None


def action_of(task: Any) -> str:
    return str(task.action).rpartition(".")[2]


def most_shared(task: Any, sources: VariableSources) -> Lane:
    # A timeout is a signal, which only a main thread can have.
    needs_process = task.timeout or action_of(task) in _NEEDING_A_PROCESS or "{" in task.action or sources.needs_process
    return Lane.PERSISTENT if needs_process else Lane.THREAD


def waits(task: Any) -> bool | None:
    """Whether the job will wait for a target. None if that depends on its variables."""
    return False if action_of(task) in _COMPUTING else None if task.when else True


def edits_inventory_in_mid_job(task: Any) -> bool:
    return features.HAS_INVENTORY_RPC and action_of(task) in _EDITING_INVENTORY


class Forks:
    """Knows which jobs must be forked before any worker has seen them."""

    def __init__(self) -> None:
        self.reason_for_all: Reason | None = None
        # Connection names that turned out to be unvetted plugins. Every later task would load them again.
        self._connections: set[str] = set()

    def why(self, arguments: dict[str, Any], sources: VariableSources | Reason) -> Reason | None:
        if self.reason_for_all:
            return self.reason_for_all
        if isinstance(sources, Reason):
            return sources
        if sources.task is not arguments["task"] or sources.host is not arguments["host"]:
            return Reason.VARIABLES_TOUCHED
        # A kept worker does not go through `run`, so it would miss what another tool has put there.
        if other_patches.patched_methods():
            return Reason.WRAPPED_WORKER
        if self._connections and _connection(arguments) in self._connections:
            return Reason.UNVETTED_PLUGIN
        return None

    def learn(self, arguments: dict[str, Any], verdict: Verdict) -> None:
        if any(name.startswith("connection:") for name in verdict.unvetted) and (connection := _connection(arguments)):
            self._connections.add(connection)
