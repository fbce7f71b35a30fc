"""Noticing each plugin as it is loaded, and deciding whether a worker can be reused after it."""

import fnmatch
import functools
import os
import random
import sys
from collections.abc import Callable
from typing import Any

import ansible
from ansible.plugins import loader as loaders
from ansible.plugins.action import ActionBase

from ansible_myelin._ansible import plugin_lists, shared_values
from ansible_myelin._ansible.plugin_lists import SHIPPED, Standing
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.jobs import Lane
from ansible_myelin._pool.reasons import Reason
from ansible_myelin._wrapping import Function, around

_BUILT_IN = os.path.dirname(ansible.__file__) + os.sep
_TEMPLATE_TYPES = frozenset({"filter", "test", "lookup"})

_IMPORTED = "a file that the job itself imported"
_GUESTS = "guest plugins"
_TEMPLATING_GUESTS = "guest plugins that can reach the template engine"

_trusted: tuple[str, ...] = ()
# Told of each plugin that is not thread-safe, when the controller itself loads one: its type and its standing.
on_controller_load: Callable[[str, Standing], None] = lambda kind, standing: None  # noqa: E731


@functools.cache
def _is_mitogens(path: str) -> bool:
    package = sys.modules.get("ansible_mitogen")
    folder = os.path.dirname(os.path.realpath(package.__file__)) if package and package.__file__ else None
    return folder is not None and os.path.realpath(path).startswith(folder + os.sep)


@functools.cache
def _built_in_file(path: str | None) -> str:
    """As in `lookup/env`, or empty for a plugin from elsewhere."""
    is_built_in = path and (path.startswith(_BUILT_IN) or _is_mitogens(path))
    return "/".join(path.removesuffix(".py").split(os.sep)[-2:]) if path and is_built_in else ""


@functools.cache
def standing(name: str, path: str | None) -> Standing:
    short, file = name.rpartition(".")[2], _built_in_file(path)
    if file.partition("/")[0] in plugin_lists.OUTSIDE_JOBS:
        return Standing.THREAD_SAFE
    if file in plugin_lists.BUILT_IN:
        return plugin_lists.BUILT_IN[file]
    if name in SHIPPED:
        return SHIPPED[name]
    if any(fnmatch.fnmatchcase(form, pattern) for pattern in _trusted for form in (name, short)):
        return Standing.TRUSTED
    return Standing.UNVETTED


def name_of(plugin: Any) -> str:
    return str(plugin.ansible_name).removeprefix("ansible.legacy.")


def standing_of(plugin: Any) -> Standing:
    return standing(name_of(plugin), plugin._original_path)


def is_vetted(plugin: Any) -> bool:
    """A program may hand Ansible a callback that no loader has seen."""
    path = getattr(plugin, "_original_path", None)
    return path is not None and standing_of(plugin) is not Standing.UNVETTED


def _only_transforms_values(kind: str, plugin: Any, found: Standing) -> bool:
    """Jinja hands its context or its environment only to a function that asks."""
    return kind in ("filter", "test") and (
        found is Standing.TRUSTED or not hasattr(plugin.j2_function, "jinja_pass_arg")
    )


def note(kind: str, plugin: Any) -> None:
    """`plugin` is about to be used."""
    found = standing_of(plugin)
    scope = scopes.current()
    if scope is None:
        if found is not Standing.THREAD_SAFE:
            on_controller_load(kind, found)
        return
    if found is not Standing.THREAD_SAFE and scope.lane is Lane.THREAD:
        scope.hand_back(Lane.FORK if found is Standing.UNVETTED else Lane.PERSISTENT, Reason.UNVETTED_PLUGIN)
    if found is Standing.UNVETTED and scope.lane is Lane.PERSISTENT and kind in ("filter", "test"):
        # Asking for any filter imports all, so what this one did as it was imported may be from an earlier job.
        if (_IMPORTED, plugin._original_path) not in scope.own:
            scope.hand_back(Lane.FORK, Reason.UNVETTED_PLUGIN)
    if found in (Standing.TRUSTED, Standing.UNVETTED):
        if not has_guests(scope):
            scope.own[_GUESTS] = True
            if found is Standing.TRUSTED and (watch := shared_values.current()):
                watch.deepen()
            # A fork reseeds the generator, so a plugin that seeds it expects nobody to notice.
            scope.at_end.append(random.seed)
        if not _only_transforms_values(kind, plugin, found):
            scope.own[_TEMPLATING_GUESTS] = True
        if found is Standing.UNVETTED:
            scope.unvetted.add(f"{kind}:{name_of(plugin)}")
            scope.taint(Reason.UNVETTED_PLUGIN)
    if kind == "lookup" and _may_have_effects(plugin):
        scope.note_effect()
        scope.note_wait()


def _may_have_effects(plugin: Any) -> bool:
    return _built_in_file(getattr(plugin, "_original_path", None)) not in plugin_lists.WITHOUT_EFFECTS


def _leave_thread() -> None:
    """Importing a plugin runs its code, which must neither run beside other jobs nor run twice."""
    if (scope := scopes.current()) and scope.lane is Lane.THREAD:
        scope.hand_back(Lane.PERSISTENT)


def has_guests(scope: scopes.Scope | None) -> bool:
    """Whether the job has used a plugin that is neither built in nor on the shipped list."""
    return scope is not None and _GUESTS in scope.own


def may_have_adjusted_templating(scope: scopes.Scope | None) -> bool:
    return scope is not None and _TEMPLATING_GUESTS in scope.own


def is_used_by_templates(kind: str) -> bool:
    return kind in _TEMPLATE_TYPES


def install(trusted: tuple[str, ...]) -> None:
    global _trusted
    _trusted = trusted
    kinds: dict[str, str] = {}

    @around(loaders.PluginLoader, "_update_object")
    def _(update: Function, loader: Any, *args: Any, **kwargs: Any) -> None:
        update(loader, *args, **kwargs)
        kind = kinds.get(loader.subdir) or kinds.setdefault(loader.subdir, loader.type)
        # Looking for one filter loads the files of all, so those count only when they are asked for by name.
        if kind not in plugin_lists.OUTSIDE_JOBS and not isinstance(loader, loaders.Jinja2Loader):
            note(kind, args[0] if args else kwargs["obj"])

    @around(loaders.PluginLoader, "_load_module_source")
    def _(load: Function, loader: Any, *args: Any, **kwargs: Any) -> Any:
        is_code = loader is not loaders.fragment_loader and not isinstance(loader, loaders.Jinja2Loader)
        path = kwargs["path"] if "path" in kwargs else args[1]
        if is_code and not _built_in_file(path):
            _leave_thread()
        if scope := scopes.current():
            scope.own[_IMPORTED, path] = True
        return load(loader, *args, **kwargs)

    @around(loaders.Jinja2Loader, "get_with_context")
    def _(get: Function, loader: Any, name: str, *args: Any, **kwargs: Any) -> Any:
        if "." in name and not name.startswith(("ansible.builtin.", "ansible.legacy.")) and name not in SHIPPED:
            _leave_thread()
        found = get(loader, name, *args, **kwargs)
        if found.object is not None:
            note("filter" if loader is loaders.filter_loader else "test", found.object)
        return found

    @around(ActionBase, "__init__")
    def _(initialise: Function, action: Any, *args: Any, **kwargs: Any) -> None:
        initialise(action, *args, **kwargs)
        scope = scopes.current()
        if scope and _may_have_effects(action):
            scope.note_effect()
            scope.waited |= getattr(action, "_requires_connection", True)
