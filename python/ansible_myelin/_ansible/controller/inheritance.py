"""The state that workers inherit by fork and that the journal cannot update. If it changes, they are replaced."""

import locale
import operator
import os
import resource
import time
from collections.abc import Iterable
from typing import Any

from ansible import constants, context
from ansible.utils.collection_loader import AnsibleCollectionConfig
from ansible.utils.display import Display
from jinja2 import defaults

from ansible_myelin import _native
from ansible_myelin._ansible.common import disk, events
from ansible_myelin._ansible.common.code import Code
from ansible_myelin._ansible.common.snapshots import Snapshots
from ansible_myelin._ansible.compat import features
from ansible_myelin._ansible.controller import other_patches
from ansible_myelin._pool.reasons import Reason
from ansible_myelin._pool.surroundings import Surroundings

_LIMITS = [number for name, number in vars(resource).items() if name.startswith("RLIMIT_")]


class _Variables:
    """The variables of hosts, or of groups, by name. In columns, so that no Python runs for each of a large fleet."""

    def __init__(self, owners: Iterable[Any], snapshots: Snapshots) -> None:
        self._of = snapshots.of_variables
        self.owners: dict[str, Any] = {}
        self._values: dict[str, Any] = {}
        self._snapshots: dict[str, _native.Snapshot] = {}
        for owner in owners:
            self.add(owner)

    def add(self, owner: Any) -> None:
        name = owner.name
        self.owners[name], self._values[name], self._snapshots[name] = owner, owner.vars, self._of(owner.vars)

    def unchanged(self, name: str) -> bool:
        owner = self.owners.get(name)
        return owner is None or (owner.vars is self._values[name] and self._snapshots[name].unchanged())

    def all_unchanged(self) -> bool:
        present = map(operator.attrgetter("vars"), self.owners.values())
        return all(map(operator.is_, present, self._values.values())) and all(
            map(_native.Snapshot.unchanged, self._snapshots.values())
        )


def _limits() -> list[object]:
    return [os.nice(0), locale.setlocale(locale.LC_ALL), time.tzname, *map(resource.getrlimit, _LIMITS)]


class _Process:
    """What only an unvetted callback or strategy would change in mid-run."""

    def __init__(self, loader: Any) -> None:
        self._code = Code("ansible.", "ansible_mitogen", "jinja2", "mitogen")
        self._tables = _native.Snapshot([vars(loader._vault), *other_patches.JINJA_TABLES, defaults.DEFAULT_POLICIES])
        self._limits = _limits()

    def changed(self) -> Reason | None:
        if not self._code.unchanged():
            return Reason.WRAPPED_WORKER
        return None if self._tables.unchanged() and self._limits == _limits() else Reason.SETTINGS_CHANGED


class Inheritance:
    def __init__(self, manager: Any, inventory: Any, loader: Any, snapshots: Snapshots) -> None:
        self._manager, self._inventory, self._loader = manager, inventory, loader
        self._surroundings = Surroundings()
        options = getattr(context.CLIARGS, "_store", context.CLIARGS)
        self._settings = snapshots.of_variables(vars(constants), options, manager._extra_vars, manager._options_vars)
        self._process = _Process(loader) if snapshots.is_thorough else None
        self.files = disk.Stamps(disk.search_paths())
        self._hosts = _Variables(filter(None, [inventory._inventory.localhost, *inventory.hosts.values()]), snapshots)
        self._groups = _Variables(inventory.groups.values(), snapshots)
        self._marks = self._take_marks()

    def _take_marks(self) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        """Objects that Ansible replaces on any change, compared by identity, and small values, compared by value."""
        manager, inventory = self._manager, self._inventory
        # Every edit through the inventory's interface replaces its cache of groups.
        data = inventory._inventory
        objects = (data, data._groups_dict_cache, inventory._subset, context.CLIARGS)
        values = (len(data.hosts), len(data.groups), self._loader.get_basedir(), Display().verbosity)
        return (*objects, manager._extra_vars, manager._fact_cache), (
            *values,
            AnsibleCollectionConfig.default_collection,
            # A callback can edit the implicit localhost, or a group, and not through that interface.
            self._process and (data.localhost, [(g.priority, *g.hosts, *g.child_groups) for g in data.groups.values()]),
            # From 2.19, each job's result reports the deprecated settings that the controller has not yet reported.
            features.HAS_DATA_TAGS and len(constants.config.DEPRECATED),
        )

    def marks_hold(self) -> bool:
        objects, values = self._take_marks()
        return values == self._marks[1] and all(now is then for now, then in zip(objects, self._marks[0], strict=True))

    def accept_inventory_edit(self, host_name: str | None) -> None:
        """A delta has been sent for what just changed."""
        self._marks = self._take_marks()
        if host := self._inventory.hosts.get(host_name):
            self._hosts.add(host)
        if len(self._groups.owners) != len(self._inventory.groups):
            for group in self._inventory.groups.values():
                if group.name not in self._groups.owners:
                    self._groups.add(group)

    def changed_on_disk(self) -> Reason | None:
        if self.files.unchanged():
            return None
        events.plugins_changed()
        return Reason.CODE_CHANGED

    def changed_anywhere(self) -> Reason | None:
        if reason := self._process and self._process.changed():
            return reason
        if not (self._hosts.all_unchanged() and self._groups.all_unchanged()):
            return Reason.INVENTORY_CHANGED
        return None

    def changed(self) -> Reason | None:
        if not self.marks_hold():
            return Reason.INVENTORY_CHANGED
        return None if self._surroundings.unchanged() else Reason.PROCESS_CHANGED

    def changed_variables(self, host: Any) -> Reason | None:
        if not self._settings.unchanged():
            return Reason.SETTINGS_CHANGED
        is_same = self._hosts.unchanged(host.name) and all(self._groups.unchanged(group.name) for group in host.groups)
        return None if is_same else Reason.INVENTORY_CHANGED
