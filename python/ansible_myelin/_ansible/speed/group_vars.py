"""Merging the files of a set of groups once, and not each time that the variables of one of their hosts are made.

Ansible remembers which files a group has, and what each holds. An answer is stale when that memory changes. With any
vars plugin but the built-in one, none is kept.
"""

import contextvars
import operator
import sys
from typing import Any, NamedTuple

from ansible import constants
from ansible.inventory.group import Group
from ansible.plugins.loader import vars_loader

from ansible_myelin import _native
from ansible_myelin._ansible.common import events
from ansible_myelin._ansible.installation import Installation
from ansible_myelin._ansible.speed.base import Optimisation
from ansible_myelin._ansible.speed.layers import Layer
from ansible_myelin._patching import Function, around, listens_to
from ansible_myelin._pool import scope as scopes

_PLUGIN = "ansible.plugins.vars.host_group_vars"
_ONCE = "The files of a set of groups are merged once"
# The cache's size, in variables and groups. Once it is full, further sets of groups are not cached.
_MOST_ITEMS = 200_000

# The files that have been loaded for the answer that is being made.
_loaded: contextvars.ContextVar[dict[str, Any] | None] = contextvars.ContextVar("myelin_loaded", default=None)


class _Answer(NamedTuple):
    variables: Layer
    files: dict[str, Any]
    snapshot: _native.Snapshot


class GroupVars(Optimisation):
    name = "group_vars"
    relies_on = (
        "ansible.vars.plugins:get_vars_from_path",
        _PLUGIN + ":VarsModule",
        "ansible.parsing.dataloader:DataLoader.load_from_file",
    )

    def __init__(self, installation: Installation) -> None:
        super().__init__(installation)
        self._answers: dict[tuple[Any, ...], _Answer] = {}
        self._size = 0
        self._searches = 0

    @listens_to(events.file_cache_changed)
    @listens_to(events.plugins_changed)
    def forget(self, scope: scopes.Scope | None = None) -> None:
        if scope:
            # What this job has read of files ends with it.
            scope.own[self] = True
        else:
            self._answers, self._size = {}, 0

    def _may_keep(self, entities: Any) -> bool:
        scope = scopes.current()
        return (
            type(entities) is list
            and set(map(type, entities)) == {Group}
            and not (scope and self in scope.own)
            and vars_loader._paths is not None
            and list(vars_loader._plugin_instance_cache) == ["ansible.builtin.host_group_vars"]
            and constants.DEFAULT_HASH_BEHAVIOUR != "merge"
        )

    def _holds(self, answer: _Answer, parsed: Any) -> bool:
        # A worker's file caches announce each change with an event. Ansible's own dicts do not.
        if type(parsed) is dict:
            plugin = sys.modules[_PLUGIN]
            before, self._searches = self._searches, len(plugin.FOUND) + len(plugin.NAK)
            if self._searches < before:
                self.forget()
            if self._searches < before or not all(
                map(operator.is_, map(parsed.get, answer.files), answer.files.values())
            ):
                return False
        return answer.snapshot.unchanged()

    @around("ansible.vars.manager:get_vars_from_path(loader, path, entities, stage)", _ONCE)
    @around("ansible.vars.plugins:get_vars_from_path(loader, path, entities, stage)", _ONCE)
    def merge_once(self, merge: Function, loader: Any, path: str, entities: Any, stage: str) -> Any:
        if events.variables_for.get() is None or not self._may_keep(entities):
            return merge(loader, path, entities, stage)
        key = loader, path, stage, *map(operator.attrgetter("name"), entities)
        known = self._answers.get(key)
        if known and self._holds(known, loader._FILE_CACHE):
            return self.hit(known.variables, lambda: Layer([merge(loader, path, entities, stage)]))
        files: dict[str, Any] = {}
        warnings, token = self.warnings.count, _loaded.set(files)
        try:
            merged = merge(loader, path, entities, stage)
        finally:
            _loaded.reset(token)
        if self.warnings.count == warnings and self._may_keep(entities) and (known or self._size < _MOST_ITEMS):
            self._size += 0 if known else len(merged) + len(key)
            self._answers[key] = _Answer(Layer([merged]), files, _native.Snapshot.of_top_levels([*files.values()]))
        return merged

    @around("ansible.parsing.dataloader:DataLoader.load_from_file(file_name)", "An answer is kept with its files")
    def note_file(self, load: Function, loader: Any, file_name: str, *args: Any, **kwargs: Any) -> Any:
        contents = load(loader, file_name, *args, **kwargs)
        if (files := _loaded.get()) is not None:
            files[loader.path_dwim(file_name)] = contents
        return contents
