"""Noticing each plugin before its code runs, so that an unvetted one runs only in a process that ends with its job."""

import ast
import fnmatch
import functools
import os
import random
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ansible
from ansible.plugins import loader as loaders
from ansible.utils.collection_loader._collection_finder import _get_collection_metadata

from ansible_myelin._ansible.common import clones, events
from ansible_myelin._ansible.plugins import lists
from ansible_myelin._ansible.plugins.lists import Safety
from ansible_myelin._ansible.protocol.notes import UnvettedPlugins
from ansible_myelin._patching import Function, Need, PatchSet, Process, around
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.jobs import Lane
from ansible_myelin._pool.reasons import Reason
from ansible_myelin._pool.scope import Scope

_BUILT_IN = os.path.dirname(ansible.__file__) + os.sep
_LOADER = "ansible.plugins.loader:"
_PACKAGE_LOADER = "ansible.utils.collection_loader._collection_finder:_AnsibleCollectionPkgLoaderBase."

_USES_UP = "A job that has read a pipe or a device is never started again"
# Keys in a job's scope.
_THIRD_PARTY = "has used a plugin that is neither built in nor on the shipped list"
HAS_ACTION = "has made an action plugin that may have effects"


@functools.cache
def _built_in_file(path: str | None) -> str:
    """As in `lookup/env`, or empty for a plugin from elsewhere."""
    is_built_in = path and (path.startswith(_BUILT_IN) or lists.is_mitogens(path))
    return "/".join(path.removesuffix(".py").split(os.sep)[-2:]) if path and is_built_in else ""


def name_of(plugin: Any) -> str:
    return str(plugin.ansible_name).removeprefix("ansible.legacy.")


def has_used_third_party(scope: Scope | None) -> bool:
    return scope is not None and _THIRD_PARTY in scope.own


def own_files(loader: Any) -> list[str]:
    """The plugins' files in the project's and the user's folders, outside collections."""
    # Of a copy, since the loader would remember them from now on, and miss a folder that the run makes.
    folders = (Path(each.path) for each in clones.shallow(loader)._get_paths_with_context() if not each.internal)
    paths = (str(path) for folder in folders for path in sorted(folder.glob("*.py")) if path.stem != "__init__")
    return [path for path in paths if not _built_in_file(path)]


def _may_have_effects(plugin: Any) -> bool:
    return _built_in_file(getattr(plugin, "_original_path", None)) not in lists.WITHOUT_EFFECTS


def _name_in(module_name: str) -> str:
    """A plugin's name, from that of its Python module."""
    parts = module_name.split(".")
    return ".".join(parts[1:3] + parts[5:]) if parts[0] == "ansible_collections" else parts[-1]


def _parsed(path: str) -> ast.Module | None:
    try:
        return ast.parse(Path(path).read_bytes())
    except (OSError, SyntaxError, ValueError):
        return None


def _has_code(path: str) -> bool:
    """Beyond a docstring and what made it suit Python 2."""
    tree = _parsed(path)
    return tree is None or not all(
        (
            isinstance(getattr(statement, "value", None), ast.Constant | ast.Name)
            and isinstance(statement, ast.Expr | ast.Assign)
        )
        or getattr(statement, "module", None) == "__future__"
        for statement in tree.body
    )


def _keys_in(path: str) -> Iterator[str]:
    """What a file of filters or tests may call them, read without importing it."""
    for node in ast.walk(tree) if (tree := _parsed(path)) else ():
        if isinstance(node, ast.Dict):
            yield from (str(key.value) for key in node.keys if isinstance(key, ast.Constant))
        elif isinstance(node, ast.Call) and getattr(node.func, "id", None) == "dict":
            yield from (keyword.arg for keyword in node.keywords if keyword.arg)


@functools.cache
def _in_collection(kind: str, name: str) -> str | None:
    """The full name of a filter or a test that Ansible would look for in a collection other than its own."""
    short = name.removeprefix("ansible.legacy.").removeprefix("ansible.builtin.")
    routing = _get_collection_metadata("ansible.builtin").get("plugin_routing", {}).get(kind, {})
    full: str = routing.get(short, {}).get("redirect", short)
    return full if "." in full and not full.startswith("ansible.builtin.") else None


def move_for(scope: Scope, safety: Safety) -> None:
    """Start the job again where the plugin is safe, if it has done nothing yet."""
    if safety is Safety.UNVETTED and scope.lane is not Lane.FORK:
        scope.hand_back(Lane.FORK, Reason.UNVETTED_PLUGIN)
    elif safety is not Safety.THREAD_SAFE and scope.lane is Lane.THREAD:
        scope.hand_back(Lane.PERSISTENT)


def _admit(kind: str, name: str, safety: Safety) -> None:
    """Code of the plugin is about to run."""
    if safety is Safety.THREAD_SAFE:
        return
    if (scope := scopes.current()) is None:
        events.controller_uses_plugin(kind, safety)
        return
    move_for(scope, safety)
    if safety >= Safety.TRUSTED:
        scope.note_effect()
        if kind not in ("filter", "test"):
            events.plugin_gets_variables()
        if not has_used_third_party(scope):
            scope.own[_THIRD_PARTY] = True
            if safety is Safety.TRUSTED:
                events.trusted_plugin_used()
            # A fork reseeds the generator, so a plugin that seeds it expects nobody to notice.
            scope.at_end.append(random.seed)
    if safety is Safety.UNVETTED:
        scope.note(UnvettedPlugins).add(f"{kind}:{name}")
        scope.taint(Reason.UNVETTED_PLUGIN)


class Vetting(PatchSet):
    name = "vetting"
    need = Need.EVERYTHING
    processes = Process.CONTROLLER | Process.WORKER

    def __init__(self, trusted: tuple[str, ...]) -> None:
        self._trusted = trusted
        self._kinds: dict[str, str] = {}
        self.safety = functools.cache(self._look_up)

    def _is_trusted(self, *names: str) -> bool:
        return any(fnmatch.fnmatchcase(name, pattern) for name in names for pattern in self._trusted)

    def _look_up(self, name: str, path: str | None) -> Safety:
        file = _built_in_file(path)
        if file.partition("/")[0] in lists.OUTSIDE_JOBS:
            return Safety.THREAD_SAFE
        if file == "filter/encryption" and name in lists.CHANGING_VARIABLES:
            return Safety.UNVETTED
        if listed := lists.BUILT_IN.get(file) or lists.SHIPPED.get(name):
            return listed
        return Safety.TRUSTED if self._is_trusted(name, name.rpartition(".")[2]) else Safety.UNVETTED

    def safety_of(self, plugin: Any) -> Safety:
        return self.safety(name_of(plugin), plugin._original_path)

    def is_vetted(self, plugin: Any) -> bool:
        """A program may hand Ansible a callback that no loader has seen."""
        return hasattr(plugin, "_original_path") and self.safety_of(plugin) is not Safety.UNVETTED

    def trusts_module(self, module_name: str) -> bool:
        return self.safety(_name_in(module_name), None) is not Safety.UNVETTED

    def unvetted_files(self, loader: Any) -> list[str]:
        """The names of the files that a search for any filter, or for any test, imports and that nobody vouches for."""
        names = {path: Path(path).stem for path in own_files(loader)}
        return [name for path, name in names.items() if not (self._trusted and self._is_trusted(name, *_keys_in(path)))]

    def safety_of_jinja_name(self, loader: Any, name: str) -> tuple[str, Safety]:
        """The full name and the safety of a filter or a test, found without importing any."""
        plugin = loader._cached_non_collection_wrappers.get(name.removeprefix("ansible.legacy."))
        if hasattr(plugin, "_original_path"):
            return name_of(plugin), self.safety_of(plugin)
        full = _in_collection(self._kind_of(loader), name)
        return (full, self.safety(full, None)) if full else (name, Safety.THREAD_SAFE)

    def _kind_of(self, loader: Any) -> str:
        return self._kinds.get(loader.subdir) or self._kinds.setdefault(loader.subdir, loader.type)

    @around(_LOADER + "PluginLoader._load_module_source(path)", "Importing a plugin runs its code")
    def vet_import(self, load: Function, loader: Any, *args: Any, **kwargs: Any) -> Any:
        module_name, path = args or (kwargs["python_module_name"], kwargs["path"])
        is_new = not (module_name in sys.modules or f"{loader.package}.{module_name}" in sys.modules)
        if not _built_in_file(path) and loader is not loaders.fragment_loader:
            if scopes.current() is None:
                if is_new:
                    events.controller_imports_plugin()
            # Filters and tests come many at once, and are vetted as a search begins.
            elif not isinstance(loader, loaders.Jinja2Loader):
                name = _name_in(str(module_name))
                if (safety := self.safety(name, path)) is Safety.UNVETTED:
                    _admit(self._kind_of(loader), name, safety)
        return load(loader, *args, **kwargs)

    @around(_PACKAGE_LOADER + "exec_module(module)", "Looking for a collection's plugin runs its packages' code")
    def vet_package(self, execute: Function, loader: Any, module: Any) -> None:
        path = os.fsdecode(loader._source_code_path or "")
        if os.path.basename(path) == "__init__.py" and not path.startswith(_BUILT_IN) and _has_code(path):
            name = ".".join([*module.__name__.split(".")[1:3], "__init__"])
            if scopes.current() is None:
                events.controller_imports_plugin()
            elif self.safety(name, None) is Safety.UNVETTED:
                _admit("package", name, Safety.UNVETTED)
        execute(loader, module)

    @around(_LOADER + "PluginLoader._update_object(obj)", "Each plugin that is used is vetted")
    def vet_plugin(self, update: Function, loader: Any, *args: Any, **kwargs: Any) -> None:
        update(loader, *args, **kwargs)
        kind, plugin = self._kind_of(loader), args[0] if args else kwargs["obj"]
        if kind not in lists.OUTSIDE_JOBS and not isinstance(loader, loaders.Jinja2Loader):
            _admit(kind, name_of(plugin), self.safety_of(plugin))
            if kind == "lookup" and _may_have_effects(plugin) and (scope := scopes.current()):
                scope.note_effect()
                scope.note_wait()

    @around(_LOADER + "Jinja2Loader._ensure_non_collection_wrappers", "Any filter or test imports the project's own")
    def vet_own_files(self, load: Function, loader: Any, *args: Any, **kwargs: Any) -> None:
        if not loader._cached_non_collection_wrappers:
            for name in self.unvetted_files(loader):
                if scopes.current():
                    _admit(self._kind_of(loader), name, Safety.UNVETTED)
                else:
                    events.controller_imports_plugin()
        load(loader, *args, **kwargs)

    @around(_LOADER + "Jinja2Loader.get_with_context(name)", "Each filter and test that is used is vetted")
    def vet_jinja_plugin(self, get: Function, loader: Any, name: str, *args: Any, **kwargs: Any) -> Any:
        loader._ensure_non_collection_wrappers()
        full, safety = self.safety_of_jinja_name(loader, name)
        _admit(self._kind_of(loader), full, safety)
        found = get(loader, name, *args, **kwargs)
        if found.object is not None and (actual := self.safety_of(found.object)) > safety:
            # A vetted name has led to another collection, whose files are imported by now.
            if actual is Safety.UNVETTED and (scope := scopes.current()):
                scope.taint(Reason.UNVETTED_PLUGIN)
            _admit(self._kind_of(loader), name_of(found.object), actual)
        elif found.object is not None and safety is Safety.UNVETTED and (scope := scopes.current()):
            # Trusting the filter will trust its file, which need not be named too.
            used, path = scope.note(UnvettedPlugins), Path(found.object._original_path)
            if (
                (file := f"{self._kind_of(loader)}:{path.stem}") in used
                and path.stem != full
                and full in _keys_in(str(path))
            ):
                used.remove(file)
        return found

    @around("ansible.plugins.action:ActionBase.__init__", "A job that may have acted is never started again")
    def note_effect(self, initialise: Function, action: Any, *args: Any, **kwargs: Any) -> None:
        initialise(action, *args, **kwargs)
        if (scope := scopes.current()) and _may_have_effects(action):
            scope.own[HAS_ACTION] = True
            scope.note_effect()
            scope.verdict.waited |= getattr(action, "_requires_connection", True)

    @around("ansible.plugins.lookup:LookupBase.find_file_in_search_path", _USES_UP)
    @around("ansible.plugins.action:ActionBase._find_needle", _USES_UP)
    def note_special_file(self, find: Function, *args: Any, **kwargs: Any) -> Any:
        path = find(*args, **kwargs)
        if path and (scope := scopes.current()) and not (os.path.isfile(path) or os.path.isdir(path)):
            scope.note_effect()
            scope.note_wait()
        return path
