"""Noticing each plugin as it is loaded, and deciding whether a worker can be reused after it."""

import fnmatch
import functools
import os
import random
import re
from pathlib import Path
from typing import Any

import ansible
from ansible.plugins import loader as loaders

from ansible_myelin._ansible.common import events
from ansible_myelin._ansible.plugins import lists
from ansible_myelin._ansible.plugins.lists import Safety
from ansible_myelin._ansible.plugins.watching import Watching
from ansible_myelin._patching import Function, Need, PatchSet, Process, around
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.jobs import Lane
from ansible_myelin._pool.reasons import Reason
from ansible_myelin._pool.scope import Scope

_BUILT_IN = os.path.dirname(ansible.__file__) + os.sep
_LOADER = "ansible.plugins.loader:"
_NAME_IN_PYTHON = re.compile(r"""(?<=['"])\w+(?=['"])|(?<=def )\w+""")

# Keys in a job's scope.
_IMPORTED = "has itself imported this plugin's file"
MAY_NEED_A_PROCESS = "tells whether a template that is yet to be rendered could be unsafe on a thread"
_THIRD_PARTY = "has used a plugin that is neither built in nor on the shipped list"


@functools.cache
def _built_in_file(path: str | None) -> str:
    """As in `lookup/env`, or empty for a plugin from elsewhere."""
    is_built_in = path and (path.startswith(_BUILT_IN) or lists.is_mitogens(path))
    return "/".join(path.removesuffix(".py").split(os.sep)[-2:]) if path and is_built_in else ""


def name_of(plugin: Any) -> str:
    return str(plugin.ansible_name).removeprefix("ansible.legacy.")


def has_used_third_party(scope: Scope | None) -> bool:
    return scope is not None and _THIRD_PARTY in scope.own


def _may_have_effects(plugin: Any) -> bool:
    return _built_in_file(getattr(plugin, "_original_path", None)) not in lists.WITHOUT_EFFECTS


def _name_in(module_name: str) -> str:
    """A plugin's name, from that of its Python module."""
    parts = module_name.split(".")
    return ".".join(parts[1:3] + parts[5:]) if parts[0] == "ansible_collections" else parts[-1]


def _move_for(scope: Scope, safety: Safety) -> None:
    """Start the job again where the plugin is safe, if it has done nothing yet."""
    if safety is Safety.UNVETTED and scope.lane is not Lane.FORK:
        scope.hand_back(Lane.FORK, Reason.UNVETTED_PLUGIN)
    elif safety is not Safety.THREAD_SAFE and scope.lane is Lane.THREAD:
        scope.hand_back(Lane.PERSISTENT)


def _leave_thread_in_time(scope: Scope) -> None:
    """The job is about to have its first effect, and has templates yet to render."""
    if not scope.has_effects and (check := scope.own.get(MAY_NEED_A_PROCESS)) and check():
        scope.hand_back(Lane.PERSISTENT)


class Vetting(PatchSet):
    name = "vetting"
    need = Need.EVERYTHING
    processes = Process.CONTROLLER | Process.WORKER

    def __init__(self, trusted: tuple[str, ...]) -> None:
        self._trusted = trusted
        self.watching = Watching()
        self._kinds: dict[str, str] = {}
        self.safety = functools.cache(self._look_up)

    @functools.cached_property
    def names_in_own_files(self) -> frozenset[str]:
        """What the user's filters and tests may be called, told without importing them, which could have effects.

        Only for a worker, which is replaced when plugins change.
        """
        names: set[str] = set()
        for loader in (loaders.filter_loader, loaders.test_loader):
            for folder in (each.path for each in loader._get_paths_with_context() if not each.internal):
                for path in filter(Path.is_file, Path(folder).glob("*.py")):
                    names.update(_NAME_IN_PYTHON.findall(path.read_text(errors="replace")))
        return frozenset(names)

    def _look_up(self, name: str, path: str | None) -> Safety:
        short, file = name.rpartition(".")[2], _built_in_file(path)
        if file.partition("/")[0] in lists.OUTSIDE_JOBS:
            return Safety.THREAD_SAFE
        if listed := lists.BUILT_IN.get(file) or lists.SHIPPED.get(name):
            return listed
        if any(fnmatch.fnmatchcase(form, pattern) for pattern in self._trusted for form in (name, short)):
            return Safety.TRUSTED
        return Safety.UNVETTED

    def safety_of(self, plugin: Any) -> Safety:
        return self.safety(name_of(plugin), plugin._original_path)

    def is_vetted(self, plugin: Any) -> bool:
        """A program may hand Ansible a callback that no loader has seen."""
        return hasattr(plugin, "_original_path") and self.safety_of(plugin) is not Safety.UNVETTED

    def trusts_module(self, module_name: str) -> bool:
        return self.safety(_name_in(module_name), None) is not Safety.UNVETTED

    def _may_watch(self, scope: Scope, kind: str, name: str) -> bool:
        """What one job changes can be told only where it runs alone."""
        if scope.lane is Lane.FORK or not self.watching.is_hopeful(kind, name, scope):
            return False
        _move_for(scope, Safety.WATCHED)
        return scope.lane is Lane.PERSISTENT

    def _note(self, kind: str, plugin: Any) -> None:
        """`plugin` is about to be used."""
        safety, scope = self.safety_of(plugin), scopes.current()
        if scope is None:
            if safety is not Safety.THREAD_SAFE:
                events.controller_loaded_plugin(kind, safety, plugin)
            return
        may_watch = safety is Safety.UNVETTED and self._may_watch(scope, kind, name_of(plugin))
        if may_watch and self.watching.admit(scope, kind, name_of(plugin), plugin):
            safety = Safety.WATCHED
        # A fork would import its file a second time.
        is_imported = scope.lane is Lane.PERSISTENT and (_IMPORTED, plugin._original_path) in scope.own
        if safety is not Safety.THREAD_SAFE and not is_imported:
            _move_for(scope, safety)
        if safety in (Safety.TRUSTED, Safety.WATCHED, Safety.UNVETTED):
            scope.note_effect()
            if not has_used_third_party(scope):
                scope.own[_THIRD_PARTY] = True
                if safety is not Safety.UNVETTED:
                    events.trusted_plugin_used()
                # A fork reseeds the generator, so a plugin that seeds it expects nobody to notice.
                scope.at_end.append(random.seed)
            if safety is Safety.UNVETTED:
                scope.unvetted.add(f"{kind}:{name_of(plugin)}")
                scope.taint(Reason.UNVETTED_PLUGIN)
        if kind == "lookup" and _may_have_effects(plugin):
            _leave_thread_in_time(scope)
            scope.note_effect()
            scope.note_wait()

    @around(_LOADER + "PluginLoader._update_object(obj)", "Each plugin that is used is vetted")
    def vet_plugin(self, update: Function, loader: Any, *args: Any, **kwargs: Any) -> None:
        update(loader, *args, **kwargs)
        kind = self._kinds.get(loader.subdir) or self._kinds.setdefault(loader.subdir, loader.type)
        # Looking for one filter loads the files of all, so those count only when they are asked for by name.
        if kind not in lists.OUTSIDE_JOBS and not isinstance(loader, loaders.Jinja2Loader):
            self._note(kind, args[0] if args else kwargs["obj"])

    @around(
        _LOADER + "PluginLoader._load_module_source(path)", "Importing a plugin runs its code, which is vetted first"
    )
    def vet_import(self, load: Function, loader: Any, *args: Any, **kwargs: Any) -> Any:
        if loader is not loaders.fragment_loader and (scope := scopes.current()):
            module_name, path = args or (kwargs["python_module_name"], kwargs["path"])
            # Asking for any filter imports the files of all.
            name, is_jinjas = _name_in(str(module_name)), isinstance(loader, loaders.Jinja2Loader)
            safety = self.safety(name, path)
            if is_jinjas:
                scope.own[_IMPORTED, path] = True
            if not is_jinjas or str(module_name).startswith("ansible_collections."):
                if safety is Safety.UNVETTED and self._may_watch(scope, loader.type, name):
                    self.watching.begin_job(scope)
                    scope.own[_IMPORTED, path] = True
                elif not is_jinjas:
                    _move_for(scope, safety)
            with self.watching.importing(path, is_plugin=True, is_library=safety is not Safety.UNVETTED):
                return load(loader, *args, **kwargs)
        return load(loader, *args, **kwargs)

    @around(_LOADER + "Jinja2Loader.get_with_context(name)", "Each filter and test that is used is vetted")
    def vet_jinja_plugin(self, get: Function, loader: Any, name: str, *args: Any, **kwargs: Any) -> Any:
        is_in_collection = "." in name and not name.startswith(("ansible.builtin.", "ansible.legacy."))
        unread, scope = name if is_in_collection and name not in lists.SHIPPED else None, scopes.current()
        if unread and scope:
            # Its collection is about to be imported. The name may yet turn out to redirect to a vetted one.
            _move_for(scope, Safety.NEEDS_PROCESS)
        elif scope and scope.lane is Lane.THREAD and name.rpartition(".")[2] in self.names_in_own_files:
            # Moved after the search, the job would import the file twice.
            _move_for(scope, Safety.NEEDS_PROCESS)
        if scope and self.watching.is_first_search(scope, loader, unread):
            with self.watching.searching():
                found = get(loader, name, *args, **kwargs)
        else:
            found = get(loader, name, *args, **kwargs)
        if found.object is not None:
            self._note("filter" if loader is loaders.filter_loader else "test", found.object)
        return found

    @around("ansible.plugins.action:ActionBase.__init__", "A job that may have acted is never started again")
    def note_effect(self, initialise: Function, action: Any, *args: Any, **kwargs: Any) -> None:
        initialise(action, *args, **kwargs)
        scope = scopes.current()
        file = _built_in_file(getattr(action, "_original_path", None))
        if scope and scope.lane is Lane.THREAD and file == "action/template":
            # It makes a temporary folder on the target, renders, and then acts through `copy`. If the check misses
            # a plugin, making that folder twice does less harm than running the plugin on a thread.
            _leave_thread_in_time(scope)
        elif scope and _may_have_effects(action):
            scope.note_effect()
            scope.waited |= getattr(action, "_requires_connection", True)
