"""Making a host's variables once for all reads of `hostvars[host]` in a kept worker.

They are stale when the host's facts or variables, or the inventory, differ from their snapshots, and when the files
that are known differ. With another vars plugin or cache plugin, which may answer differently each time, none are kept.
"""

import functools
from typing import Any, NamedTuple

from ansible.plugins.loader import vars_loader
from ansible.vars.hostvars import HostVarsVars

from ansible_myelin import _native
from ansible_myelin._ansible.common import events
from ansible_myelin._ansible.compat import features, value_types
from ansible_myelin._ansible.installation import Installation
from ansible_myelin._ansible.speed.base import Optimisation
from ansible_myelin._patching import Function, Process, around, listens_to
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.jobs import Lane

# The cache's size, in variables. Further hosts are not cached: Ansible visits hosts in a cycle, so evicting the oldest
# would make every look-up a cache miss.
_MOST_ITEMS = 150_000
_CACHE_PLUGINS = ("ansible.builtin.memory", "ansible.builtin.jsonfile")
# A key in a job's scope.
_READ_FILES = "has read files of variables, or looked for some"


def come_only_from_ansible(hostvars: Any) -> bool:
    """Whether making a host's variables runs only code for which it does not matter how often it runs."""
    cache = features.cache_plugin(hostvars._variable_manager._fact_cache)
    is_built_in = getattr(cache, "ansible_name", None) in _CACHE_PLUGINS
    return is_built_in and list(vars_loader._plugin_instance_cache) == ["ansible.builtin.host_group_vars"]


def _sources(manager: Any, host: Any) -> list[Any]:
    """What can change in the middle of a job."""
    token = events.variables_for.set(host.name)
    try:
        facts = features.read_facts(manager._fact_cache, host.name)
    finally:
        events.variables_for.reset(token)
    stores = manager._vars_cache.get(host.name), manager._nonpersistent_fact_cache.get(host.name)
    return [facts, *stores, host, host.vars, manager._inventory.get_groups_dict(), manager._loader.get_basedir()]


def _inventory_of(manager: Any, host: Any) -> list[Any]:
    groups = [manager._inventory.groups["all"], *host.groups]
    return [host.groups, manager._extra_vars, *(group.vars for group in groups)]


def _order_of(host: Any) -> list[Any]:
    return [(id(group.vars), group.depth, group.priority) for group in host.groups]


class _Entry(NamedTuple):
    variables: dict[str, Any]
    sources: list[Any]
    of_sources: _native.Snapshot
    order: list[Any]
    of_inventory: _native.Snapshot
    warnings: list[Any]

    def suits(self, sources: list[Any]) -> bool:
        return all(map(_is_same, self.sources, sources)) and self.of_sources.unchanged()


def _is_given_each_time(warning: Any) -> bool:
    return type(warning).__name__ == "WarningSummary" and warning.event.msg.startswith("Found variable using reserved")


def _can_be_changed(facts: Any) -> bool:
    """By a template. Stock copies the facts for each read of `hostvars`, so no later read sees that."""
    keys = value_types.UNCOPIED_KEYS
    tables = (each for each in (facts, *facts.values()) if isinstance(each, dict)) if keys and facts else ()
    return any(isinstance(table[key], (dict, list)) for table in tables for key in keys.intersection(table))


def _is_same(old: Any, new: Any) -> bool:
    return old is new or (isinstance(old, str) and old == new)


class HostVariables(Optimisation):
    name = "host_variables"
    processes = Process.WORKER
    relies_on = (
        "ansible.vars.hostvars:HostVars",
        "ansible.vars.hostvars:HostVarsVars",
        "ansible.vars.manager:VariableManager.get_vars",
        "ansible.vars.reserved:warn_if_reserved",
        "ansible.utils.display:Display.warning",
        "ansible.vars.manager:VariableManager._get_magic_variables",
        "ansible.plugins.vars.host_group_vars:VarsModule",
    )

    def __init__(self, installation: Installation) -> None:
        super().__init__(installation)
        self._entries: dict[str, _Entry] = {}
        self._size = 0

    @listens_to(events.file_cache_changed)
    def forget(self, scope: scopes.Scope | None) -> None:
        if scope:
            scope.own[self], scope.own[_READ_FILES] = {}, True
        else:
            self._entries, self._size = {}, 0

    @around("ansible.vars.hostvars:HostVars.__getitem__", "A host's variables are made once for all who read them")
    def reuse_variables(self, get: Function, hostvars: Any, name: Any) -> Any:
        scope = scopes.current()
        if not scope or scope.lane is Lane.FORK or not isinstance(name, str):
            return get(hostvars, name)
        manager, host = hostvars._variable_manager, hostvars._inventory.hosts.get(name)
        if host is None or not come_only_from_ansible(hostvars):
            return get(hostvars, name)
        sources = _sources(manager, host)
        entry = scope.own.setdefault(self, {}).get(name)
        if not (entry and entry.suits(sources)) and not (entry := self._from_earlier_job(scope, host, sources)):
            return self._make(scope, functools.partial(get, hostvars, name), manager, host, sources)
        for warning in entry.warnings:
            features.warn_again(warning)
        variables = self.hit(entry.variables, hostvars.raw_get, name)
        if features.HAS_DATA_TAGS:
            return HostVarsVars(variables, loader=hostvars._loader, host=name)
        return HostVarsVars(variables, loader=hostvars._loader)

    def _from_earlier_job(self, scope: scopes.Scope, host: Any, sources: list[Any]) -> _Entry | None:
        entry = None if _READ_FILES in scope.own else self._entries.get(host.name)
        if entry and entry.suits(sources) and entry.order == _order_of(host) and entry.of_inventory.unchanged():
            events.variables_reused(entry.variables)
            scope.own[self][host.name] = entry
            return entry
        return None

    def _make(self, scope: scopes.Scope, get: Function, manager: Any, host: Any, sources: list[Any]) -> Any:
        with self.warnings.heard() as warnings:
            made = get()
        variables, known = made._vars, self._entries.get(host.name)
        is_shared = _READ_FILES not in scope.own
        has_room = (
            (known or self._size < _MOST_ITEMS) if is_shared else len(scope.own[self]) * len(variables) < _MOST_ITEMS
        )
        if has_room and all(map(_is_given_each_time, warnings)) and not _can_be_changed(sources[0]):
            of_sources = _native.Snapshot.of_top_levels([variables, variables.get("ansible_facts"), *sources[:5]])
            of_inventory = _native.Snapshot.of_top_levels(_inventory_of(manager, host))
            entry = scope.own[self][host.name] = _Entry(
                variables, sources, of_sources, _order_of(host), of_inventory, warnings
            )
            if is_shared:
                self._entries[host.name] = entry
                self._size += len(variables) - len(known.variables if known else ())
        return made
