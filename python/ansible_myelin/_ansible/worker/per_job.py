"""Giving each job its own copy of Ansible's per-process state, which in stock ends with the fork."""

from collections.abc import Callable
from typing import Any

from ansible import constants

from ansible_myelin._ansible.compat import features
from ansible_myelin._patching import Function, Need, PatchSet, Process, around, replaces
from ansible_myelin._pool import scope as scopes

_CONFIG = "ansible.config.manager:ConfigManager."
_IS_OWN = "A job reports only the configuration's warnings that a fork would"
# The key, in a job's scope, of what vars plugins answered in the controller.
PLUGIN_VARS = "vars plugins' answers"


class PerJob:
    """An attribute that each job has its own value of."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make

    def __get__(self, *_: Any) -> Any:
        scope = scopes.current()
        if scope is None:
            return self._make()
        if self not in scope.own:
            scope.own[self] = self._make()
        return scope.own[self]

    def __set__(self, _: Any, value: Any) -> None:
        scopes.required().own[self] = value


class JobState(PatchSet):
    name = "job_state"
    need = Need.KEPT_WORKERS
    processes = Process.WORKER

    @replaces(_CONFIG + "DEPRECATED", _IS_OWN)
    @replaces(_CONFIG + "WARNINGS", _IS_OWN)
    def own_notices(self, inherited: Any) -> PerJob:
        return PerJob(inherited.copy)

    @replaces(_CONFIG + "_errors", _IS_OWN, features.WITH_DATA_TAGS, is_new=True)
    def own_errors(self, _: object) -> PerJob:
        return PerJob(getattr(constants.config, "_errors", []).copy)

    @around("ansible.vars.manager:get_vars_from_path", "A job is given the vars plugins' answers")
    @around("ansible.vars.manager:get_vars_from_inventory_sources", "A job is given the vars plugins' answers")
    def replay_plugin_vars(self, ask_plugins: Function, *args: Any) -> Any:
        scope = scopes.current()
        return answers.pop(0) if scope and (answers := scope.own.get(PLUGIN_VARS)) else ask_plugins(*args)
