"""Hearing of each change that the controller makes to what workers read."""

import functools
from typing import Any

import jinja2.runtime
from ansible.inventory.manager import InventoryManager
from ansible.plugins import strategy as strategies
from ansible.plugins.loader import PluginLoader
from ansible.vars.manager import VariableManager

from ansible_myelin._ansible import features, host_state, recipes, shared_values, station, vetting
from ansible_myelin._ansible.plugin_lists import Standing
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.jobs import Lane
from ansible_myelin._pool.reasons import Reason
from ansible_myelin._wrapping import Function, around

# The methods of dict, list and set that change nothing.
_READING = frozenset({"copy", "count", "get", "index", "items", "keys", "values"})


def _start_afresh(reason: Reason) -> None:
    """Something changed that no delta expresses."""
    recipes.spoil(reason)
    if station.current:
        station.current.publisher.invalidate(reason)


def _note_host(store: str, host_name: str, names: Any) -> None:
    recipes.spoil(Reason.VARIABLES_TOUCHED, host_name)
    if station.current:
        station.current.publisher.note_host(store, host_name, names)
    elif scope := scopes.current():
        scope.taint(Reason.SHARED_VALUE_CHANGED)


def _note_plugin(kind: str, standing: Standing) -> None:
    if standing is Standing.UNVETTED and vetting.is_used_by_templates(kind):
        # It may keep state, which a stock job would inherit.
        _start_afresh(Reason.UNVETTED_PLUGIN)
    elif kind == "action" and recipes.recent:
        # The strategy looks up each job's action just before it queues the job.
        if standing is Standing.UNVETTED:
            recipes.recent[-1].spoiled = Reason.UNVETTED_PLUGIN
        recipes.recent[-1].needs_process = True


def install() -> None:
    vetting.on_controller_load = _note_plugin

    @around(VariableManager, "set_nonpersistent_facts")
    def _(set_facts: Function, manager: Any, host: str, facts: Any) -> None:
        set_facts(manager, host, facts)
        _note_host(host_state.SET_FACTS, host, facts)

    @around(VariableManager, "set_host_variable")
    def _(set_variable: Function, manager: Any, host: str, varname: str, value: Any) -> None:
        set_variable(manager, host, varname, value)
        _note_host(host_state.INCLUDED_VARS, host, (varname,))

    @around(VariableManager, "set_host_facts")
    def _(set_facts: Function, manager: Any, host: str, facts: Any) -> None:
        set_facts(manager, host, facts)
        # Some releases set no facts after every `debug`.
        if facts:
            _note_host(host_state.FACTS, host, ())

    @around(VariableManager, "clear_facts")
    def _(clear: Function, manager: Any, hostname: str) -> None:
        clear(manager, hostname)
        _note_host(host_state.FACTS, hostname, ())

    def edit_inventory(edit: Function, inventory: Any, *args: Any, **kwargs: Any) -> Any:
        if station.current is None:
            return edit(inventory, *args, **kwargs)
        with station.current.publisher.editing_inventory(inventory, edit.__name__, args, kwargs):
            return edit(inventory, *args, **kwargs)

    around(InventoryManager, "add_dynamic_host")(edit_inventory)
    around(InventoryManager, "add_dynamic_group")(edit_inventory)

    def change_anything(reason: Reason, original: Function, *args: Any, **kwargs: Any) -> Any:
        if scope := scopes.current():
            scope.taint(reason)
        try:
            return original(*args, **kwargs)
        finally:
            _start_afresh(reason)

    # A role has brought plugins of its own.
    around(PluginLoader, "_clear_caches")(functools.partial(change_anything, Reason.CODE_CHANGED))
    around(strategies.Debugger, "cmdloop")(functools.partial(change_anything, Reason.DEBUGGER))

    if not features.HAS_DATA_TAGS:
        _notice_templates_that_mutate()


def _notice_templates_that_mutate() -> None:
    """Here `{{ vars.x.append(1) }}` reaches the variable itself. A process with one job finds out afterwards."""
    call = jinja2.runtime.Context.call

    def checked_call(context: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        target = getattr(function, "__self__", None)
        if isinstance(target, dict | list | set) and function.__name__ not in _READING:
            scope = scopes.current()
            if scope is None:
                _start_afresh(Reason.SHARED_VALUE_CHANGED)
            elif watch := shared_values.current():
                watch.deepen()
                if scope.lane is Lane.THREAD and watch.covers(target):
                    scope.hand_back(Lane.FORK, Reason.SHARED_VALUE_CHANGED)
        return call(context, function, *args, **kwargs)

    jinja2.runtime.Context.call = checked_call  # type: ignore[method-assign]
