"""The lane that a job starts in. A worker that meets something unforeseen can still retire."""

from typing import Any

from ansible.executor.process.worker import WorkerProcess

from ansible_myelin._ansible.recipes import Recipe
from ansible_myelin._pool.jobs import Lane, Verdict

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
# A prompt is answered to a process. An inventory edit cannot be applied under other running jobs.
_NEEDING_A_PROCESS = frozenset({"pause", "add_host", "group_by"})
_KNOWN_WRAPPERS = ("ansible.executor.process.worker", "ansible_mitogen.strategy")

# Connection names that turned out to be unvetted plugins. Every later task would load them again.
_unvetted_connections: set[str] = set()


def _connection(arguments: dict[str, Any]) -> str | None:
    if arguments["task"].delegate_to:
        return None
    name = arguments["task_vars"].get("ansible_connection") or arguments["task"].connection
    return name if isinstance(name, str) and "{" not in name else None


def choose(arguments: dict[str, Any], recipe: Recipe | None) -> tuple[Lane, bool | None]:
    """The most shared lane that may be safe, and whether the job will wait for a target."""
    task = arguments["task"]
    if (
        recipe is None
        or recipe.task is not task
        or recipe.host is not arguments["host"]
        # A reused worker does not go through `run`, so it would miss what a stranger has put there.
        or WorkerProcess.run.__module__ not in _KNOWN_WRAPPERS
        or (_unvetted_connections and _connection(arguments) in _unvetted_connections)
    ):
        return Lane.FORK, True
    action = str(task.action).rpartition(".")[2]
    # A timeout is a signal, which only a main thread can have.
    needs_process = task.timeout or action in _NEEDING_A_PROCESS or "{" in task.action or recipe.needs_process
    waits = False if action in _COMPUTING else None if task.when else True
    return Lane.PERSISTENT if needs_process else Lane.THREAD, waits


def learn(arguments: dict[str, Any], verdict: Verdict) -> None:
    if any(name.startswith("connection:") for name in verdict.unvetted) and (connection := _connection(arguments)):
        _unvetted_connections.add(connection)
