"""Whether Myelin can run on the installed ansible-core. Nothing here changes it."""

import re

from ansible import release

from ansible_myelin import _seams

OLDEST = (2, 16)
NEWEST = (2, 22)

_STRATEGY = "ansible.plugins.strategy:"
_TQM = "ansible.executor.task_queue_manager:"
_WORKER = "ansible.executor.process.worker:"
_VARS = "ansible.vars.manager:"
_LOADER = "ansible.plugins.loader:"
_INVENTORY = "ansible.inventory.manager:InventoryManager."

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

_SEAMS = (
    _STRATEGY + "WorkerProcess",
    _STRATEGY + "StrategySentinel",
    _STRATEGY + "Debugger.cmdloop",
    _STRATEGY + "time.sleep",
    _STRATEGY + "results_thread_main(strategy)",
    _STRATEGY + "StrategyBase.__init__(tqm)",
    _STRATEGY + "StrategyBase._queue_task(host, task, task_vars, play_context)",
    _STRATEGY + "StrategyBase._process_pending_results(iterator)",
    _STRATEGY + "StrategyBase._execute_meta",
    _STRATEGY + "StrategyBase.add_tqm_variables(vars, play)",
    _TQM + "TaskQueueManager.cleanup",
    _TQM + "TaskQueueManager.send_callback(method_name)",
    _TQM + "FinalQueue.send_task_result",
    _WORKER + f"WorkerProcess.__init__({', '.join(JOB_ARGUMENTS)})",
    _WORKER + "WorkerProcess._run",
    _WORKER + "current_worker",
    _VARS + "VariableManager.get_vars(play, host, task, _hosts, _hosts_all)",
    _VARS + "VariableManager.set_nonpersistent_facts(host, facts)",
    _VARS + "VariableManager.set_host_facts(host, facts)",
    _VARS + "VariableManager.set_host_variable(host, varname, value)",
    _VARS + "VariableManager.clear_facts(hostname)",
    _VARS + "preprocess_vars",
    _VARS + "get_vars_from_path",
    _VARS + "get_vars_from_inventory_sources",
    _INVENTORY + "add_dynamic_host",
    _INVENTORY + "add_dynamic_group",
    _LOADER + "PluginLoader._update_object(obj, name, path, resolved)",
    _LOADER + "PluginLoader._load_module_source",
    _LOADER + "PluginLoader._load_config_defs",
    _LOADER + "PluginLoader._clear_caches",
    _LOADER + "Jinja2Loader.get_with_context",
    _LOADER + "Jinja2Loader._ensure_non_collection_wrappers",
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
    if broken := _seams.first_broken(_SEAMS) or _unknown_argument():
        return f"ansible-core {version} is not as expected: {broken}. Reinstall it, or remove whatever patches it."
    return None


def _unknown_argument() -> str | None:
    from ansible.executor.process.worker import WorkerProcess

    from ansible_myelin._wrapping import parameters

    for name in parameters(WorkerProcess.__init__)[1:]:
        if name not in JOB_ARGUMENTS + _LATER_ARGUMENTS:
            return f"WorkerProcess has a new parameter {name!r}"
    return None
