"""Whether Myelin can run on the installed ansible-core. Nothing here changes it."""

import re

from ansible import release

from ansible_myelin._patching import targets

OLDEST = (2, 16)
NEWEST = (2, 22)

_STRATEGY = "ansible.plugins.strategy:"
_TQM = "ansible.executor.task_queue_manager:"
_WORKER = "ansible.executor.process.worker:"

# What a worker is given. The later ones are passed on untouched by the releases that have them.
JOB_ARGUMENTS = (
    "final_q",
    "task_vars",
    "host",
    "task",
    "play_context",
    "loader",
    "variable_manager",
    "shared_loader_obj",
    "worker_id",
)
_LATER_ARGUMENTS = ("cliargs", "stacktrace_dir")

# Used by the rest of the adapter. Each set of patches has its own list too.
_NEEDED = (
    _STRATEGY + "WorkerProcess",
    _STRATEGY + "StrategySentinel",
    _STRATEGY + "time.sleep",
    _STRATEGY + "results_thread_main(strategy)",
    _TQM + "TaskQueueManager.send_callback(method_name)",
    _TQM + "FinalQueue.send_task_result",
    _WORKER + f"WorkerProcess.__init__({', '.join(JOB_ARGUMENTS)})",
    _WORKER + "WorkerProcess._run",
    _WORKER + "current_worker",
    "ansible.playbook.base:FieldAttributeBase.squash",
    "ansible.utils.display:Display.set_queue",
)


def problem() -> str | None:
    """Why Myelin must stand down, and what to do about it."""
    version = release.__version__
    series = tuple(int(number) for number in re.findall(r"\d+", version)[:2])
    if not OLDEST <= series <= NEWEST:
        tested = " to ".join(".".join(map(str, end)) for end in (OLDEST, NEWEST))
        return f"it is tested with ansible-core {tested}, and this is {version}. Install matching releases."
    if broken := targets.first_missing(_NEEDED) or _unknown_argument():
        return not_as_expected(broken)
    return None


def not_as_expected(how: str) -> str:
    return f"ansible-core {release.__version__} is not as expected: {how}. Reinstall it, or remove whatever patches it."


def _unknown_argument() -> str | None:
    from ansible.executor.process.worker import WorkerProcess

    for name in targets.parameters(WorkerProcess.__init__)[1:]:
        if name not in JOB_ARGUMENTS + _LATER_ARGUMENTS:
            return f"WorkerProcess has a new parameter {name!r}"
    return None
