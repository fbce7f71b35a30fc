"""Noticing that a job has changed, in place, a value that later jobs would be given too."""

import collections
import copy
import datetime
import pickle
import sys
from typing import Any

from ansible.parsing.dataloader import DataLoader
from ansible.playbook.base import FieldAttributeBase
from ansible.vars.hostvars import HostVars
from ansible.vars.manager import VariableManager

from ansible_myelin import _native
from ansible_myelin._ansible.common import events
from ansible_myelin._ansible.compat import features, value_types
from ansible_myelin._ansible.protocol import references
from ansible_myelin._patching import Function, Need, PatchSet, Process, around, listens_to
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.jobs import Lane
from ansible_myelin._pool.reasons import Reason
from ansible_myelin._pool.scope import Scope

_MANAGER = "ansible.vars.manager:VariableManager."
_ENDS_WORKER = "A job that calls it has changed what later jobs would see"
_NOTHING: frozenset[str] = frozenset()
_FACTS = frozenset({"ansible_facts"})
# What `get_vars` makes anew, given a play and given a task. What those hold is shared.
_MADE_FOR_PLAY = _FACTS | {"vars"}
_MADE_FOR_TASK = _MADE_FOR_PLAY | {"environment"}

# Types that never change, or whose items are all that they hold.
_LISTED = (
    *(tuple, set, frozenset, bytes, range, type, collections.defaultdict),
    *(datetime.date, datetime.datetime, datetime.time, datetime.timedelta),
    *value_types.CONTAINERS,
)
# These fill caches of their own as they are used.
_NOT_VALUES = (FieldAttributeBase, DataLoader, VariableManager, HostVars)


def _pickled(thing: Any) -> bytes | None:
    try:
        return pickle.dumps(thing, 5)
    except (pickle.PicklingError, TypeError, AttributeError, ValueError, RecursionError):
        return None


class SharedValues(PatchSet):
    name = "shared_values"
    need = Need.KEPT_WORKERS
    processes = Process.WORKER

    def __init__(self) -> None:
        self.snapshots = _native.SnapshotCache()
        self.listed: set[type] = set(_LISTED)

    @listens_to(events.variables_reused)
    def watch_again(self, variables: dict[str, Any]) -> None:
        if watch := current():
            watch.add(variables)

    @around(_MANAGER + "set_nonpersistent_facts", _ENDS_WORKER)
    @around(_MANAGER + "set_host_variable", _ENDS_WORKER)
    @around(_MANAGER + "set_host_facts", _ENDS_WORKER)
    @around(_MANAGER + "clear_facts", _ENDS_WORKER)
    @around("ansible.plugins.loader:PluginLoader._clear_caches", _ENDS_WORKER)
    def retire(self, change: Function, *args: Any, **kwargs: Any) -> Any:
        if scope := scopes.current():
            scope.taint(Reason.SHARED_VALUE_CHANGED)
        return change(*args, **kwargs)

    @listens_to(events.trusted_plugin_used)
    def watch_closely(self) -> None:
        if watch := current():
            watch.deepen()
            watch.add_attributes()

    @listens_to(events.template_changes)
    def keep_change_from_other_threads(self, container: object) -> None:
        """Fork a thread's job before it changes a shared value. A worker with one job checks afterwards instead."""
        if watch := current():
            watch.deepen()
            if (scope := scopes.required()).lane is Lane.THREAD and watch.covers(container):
                scope.hand_back(Lane.FORK, Reason.SHARED_VALUE_CHANGED)


class Watch:
    """One for each job. Ansible's own objects are compared by their attributes, and Python's by pickle."""

    def __init__(self, watcher: SharedValues, scope: Scope) -> None:
        self._listed = watcher.listed
        self._scope = scope
        self._containers = _native.Watch(watcher.snapshots, watcher.listed)
        self._others: dict[int, tuple[Any, bytes | None]] = {}
        # The roles that the job's task shares with other jobs.
        self.roles: list[Any] = []
        self._attributes: list[_native.Snapshot] = []
        scope.own[Watch] = self

    def add(self, values: dict[str, Any], skip: frozenset[str] = _NOTHING) -> None:
        if others := self._containers.add_values(values, skip):
            self._add_others(others)

    def add_variables(self, variables: dict[str, Any], arguments: dict[str, Any]) -> None:
        """What `get_vars` has given for these arguments."""
        made = _MADE_FOR_TASK if arguments.get("task") else _MADE_FOR_PLAY if arguments.get("play") else _FACTS
        self.add(variables, made)
        if isinstance(facts := variables.get("ansible_facts"), dict):
            # Actions write into it, and a variable of the user's may have taken its place.
            self.add(facts)
            variables["ansible_facts"] = own = copy.copy(facts)
            # Where `vars` has a deprecation, it has copies.
            if "vars" in made and not features.WITH_DEPRECATED_VARS:
                variables["vars"]["ansible_facts"] = own
        elif facts is not None:
            self.add({"": facts})

    def deepen(self) -> None:
        """Code is about to run that could reach into the depths of a large value, which Ansible's own never does."""
        self._add_others(self._containers.deepen())

    def add_attributes(self) -> None:
        self._attributes.append(_native.Snapshot.of_variables([vars(role) for role in self.roles], False))

    def _add_others(self, objects: list[Any]) -> None:
        attributes = []
        for thing in objects:
            if references.is_ansibles(type(thing)):
                if hasattr(thing, "__dict__") and not isinstance(thing, _NOT_VALUES):
                    attributes.append(vars(thing))
                else:
                    self._listed.add(type(thing))
            elif callable(thing) or type(thing).__module__.partition(".")[0] not in sys.stdlib_module_names:
                # A function, or a third party's class with its methods, is code that no plugin loader has vetted.
                self._scope.hand_back(Lane.FORK, Reason.UNVETTED_PLUGIN)
                self._scope.taint(Reason.UNVETTED_PLUGIN)
            elif id(thing) not in self._others:
                if self._scope.lane is Lane.THREAD:
                    self._scope.hand_back(Lane.PERSISTENT)
                self._others[id(thing)] = thing, _pickled(thing)
        if attributes:
            self._attributes.append(_native.Snapshot.of_top_levels(attributes))

    def covers(self, container: object) -> bool:
        return self._containers.covers(container)

    def finish(self) -> None:
        if not (self._containers.unchanged() and all(map(_native.Snapshot.unchanged, self._attributes))) or any(
            before is None or before != _pickled(thing) for thing, before in self._others.values()
        ):
            self._scope.taint(Reason.SHARED_VALUE_CHANGED)


def current() -> Watch | None:
    scope = scopes.current()
    return scope.own.get(Watch) if scope else None
