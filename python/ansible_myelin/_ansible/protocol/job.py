"""One job, as a worker gets it."""

from typing import Any, NamedTuple

from ansible_myelin._pool.journal import Journal, Place

# What the strategy adds to a job's variables.
STRATEGY_VARIABLES = ("ansible_current_hosts", "ansible_failed_hosts")


class Inherited(NamedTuple):
    """What a worker has by its fork."""

    # Those of the WorkerProcess that the strategy asked for.
    arguments: dict[str, Any]
    # None for a job that has the process to itself.
    journal: Journal | None


class Description(NamedTuple):
    """What a kept worker is sent, in terms of the journal."""

    # The numbers of the task, the play and the play context.
    objects: tuple[int, ...]
    host_name: str
    slot: int
    # The play's hosts in this batch and in all, then the values of STRATEGY_VARIABLES.
    host_lists: Place
    # What the play's `vars_files` held, and what vars plugins answered, when the controller asked.
    vars_files: list[Place]
    plugin_vars: Place | None
    # Whether the controller made the variables too, and so has shown any warnings that that gives.
    is_repeat: bool
