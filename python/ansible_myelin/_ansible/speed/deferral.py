"""Not making a job's variables in the controller, when only its worker would read them.

They are still made here whenever that could be noticed: for a task's first host, if an unvetted callback hears of
it; for a host's first task, which reads its files; when they come from outside; and when anything may look at them.
The record of hosts is stale when the inventory or the base folder changes, or a callback makes Ansible forget a file.
"""

from typing import Any

from ansible import constants
from ansible.plugins import callback as callbacks
from ansible.plugins.loader import vars_loader

from ansible_myelin._ansible.common import events
from ansible_myelin._ansible.compat import features
from ansible_myelin._ansible.installation import Installation
from ansible_myelin._ansible.plugins.lists import Safety
from ansible_myelin._ansible.plugins.vetting import Vetting
from ansible_myelin._ansible.speed.base import Optimisation
from ansible_myelin._patching import Process, listens_to

# The strategy reads the variables of these itself.
_READ_IN_CONTROLLER = frozenset({"meta", "add_host", "group_by"})
_RENDERED_IN_CONTROLLER = ("action", "run_once", "throttle", "any_errors_fatal")
_KNOWN_STRATEGIES = ("ansible.plugins.strategy", "ansible_mitogen.", "builtins")
# The callback methods that Ansible calls between making a later host's variables and starting its job.
_BEFORE_A_JOB = ("v2_runner_on_start", "v2_on_any")
_BEFORE_EACH_FREE_JOB = ("v2_playbook_on_task_start", "v2_playbook_on_handler_task_start")


def _hears(callback: Any, name: str) -> bool:
    """A method may also come from `__getattr__` or the instance, and a plugin may have changed the base class."""
    method = getattr(callback, name, None)
    return method is not None and getattr(method, "__globals__", None) is not vars(callbacks)


def _could_meddle(vetting: Vetting, callback: Any, methods: tuple[str, ...]) -> bool:
    # Ansible falls back to the names of the first API.
    names = (*methods, *(name.removeprefix("v2_") for name in methods))
    return not vetting.is_vetted(callback) and any(_hears(callback, name) for name in names)


def _suits(vetting: Vetting, strategy: Any) -> bool:
    ancestors = type(strategy).__mro__
    is_free = any(ancestor.__module__.endswith(".free") for ancestor in ancestors)
    methods = _BEFORE_A_JOB + _BEFORE_EACH_FREE_JOB * is_free
    loaded = [*strategy._tqm._callback_plugins, getattr(strategy._tqm, "_stdout_callback", None)]
    return (
        vetting.safety_of(strategy) is Safety.THREAD_SAFE
        and all(ancestor.__module__.startswith(_KNOWN_STRATEGIES) for ancestor in ancestors[1:])
        and not strategy.debugger_active
        and constants.PLAYBOOK_VARS_ROOT == "top"
        and not any(_could_meddle(vetting, callback, methods) for callback in loaded if callback)
    )


def _is_plain(task: Any, play: Any) -> bool:
    return not (
        task.debugger
        or play.vars_files
        or str(task.action).rpartition(".")[2] in _READ_IN_CONTROLLER
        or any("{" in str(getattr(task, keyword)) for keyword in _RENDERED_IN_CONTROLLER)
        or set(vars_loader._plugin_instance_cache) != {"ansible.builtin.host_group_vars"}
    )


class Deferral(Optimisation):
    name = "deferral"
    processes = Process.CONTROLLER
    purpose = "A job's variables are made only in its worker"
    uses = tuple(f"ansible.plugins.callback:CallbackBase.{name}" for name in _BEFORE_A_JOB + _BEFORE_EACH_FREE_JOB)
    relies_on = (
        "ansible.vars.manager:VariableManager.get_vars",
        "ansible.plugins.strategy:StrategyBase._queue_task",
        "ansible.plugins.strategy.linear:StrategyModule.run",
        "ansible.plugins.strategy.free:StrategyModule.run",
    )

    def __init__(self, installation: Installation) -> None:
        super().__init__(installation)
        self._strategy: Any = None
        self._is_on: bool | None = False
        self._facts_are_in_memory = False
        self._tasks: dict[int, tuple[Any, bool | None]] = {}
        self._hosts: set[str] = set()
        self._files: set[str] = set()
        self._hosts_read_with: tuple[Any, str] = (None, "")

    @listens_to(events.play_changed)
    def begin_play(self, strategy: Any) -> None:
        self._strategy, self._is_on = strategy, None if strategy else False
        self._tasks.clear()

    def may_defer(self, manager: Any, arguments: dict[str, Any]) -> bool:
        """Given the arguments with which `get_vars` is asked for a job's variables."""
        # A plugin may ask in the same way, or run a play of its own.
        if self._is_on is False or arguments["_hosts"] is not self._strategy._hosts_cache:
            return False
        play, host, task = arguments["play"], arguments["host"], arguments["task"]
        if self._is_on is None:
            self._is_on = _suits(self.vetting, self._strategy)
            self._facts_are_in_memory = features.is_in_memory(manager._fact_cache)
        groups, folder = manager._inventory._inventory._groups_dict_cache, manager._loader.get_basedir()
        if groups is not self._hosts_read_with[0] or folder != self._hosts_read_with[1]:
            self._hosts, self._hosts_read_with = set(), (groups, folder)
        if self.snapshots.is_thorough:
            known, self._files = self._files, set(manager._loader._FILE_CACHE)
            if not known <= self._files:
                self._hosts.clear()
        cache = manager._fact_cache
        is_known = host.name in self._hosts and (self._facts_are_in_memory or features.has_read_facts(cache, host.name))
        self._hosts.add(host.name)
        if id(task) not in self._tasks:
            self._tasks[id(task)] = task, None
            if self.snapshots.is_thorough:
                return False
        if (is_plain := self._tasks[id(task)][1]) is None:
            self._tasks[id(task)] = task, (is_plain := _is_plain(task, play))
        may_defer = self._is_on and is_known and is_plain and "{" not in str(task.name)
        self.hits += may_defer
        return may_defer
