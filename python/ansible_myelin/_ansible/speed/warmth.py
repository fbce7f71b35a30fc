"""Loading everyday built-in plugins in the controller, so that each worker does not.

A plugin that is loaded hides a later one of the same name, so all of this is undone when plugins change.
"""

import contextlib
import importlib
import os
import sys
from collections.abc import Callable
from typing import Any

from ansible.plugins import loader as loaders

from ansible_myelin._ansible import features
from ansible_myelin._ansible.speed import events

SEAMS = ("ansible.plugins.loader:Jinja2Loader._ensure_non_collection_wrappers",)

_ACTIONS = ("normal", "assert", "command", "copy", "debug", "package", "service", "set_fact", "template")
_LIBRARIES = ("ansible.executor.module_common", "ansible.executor.interpreter_discovery", "zipfile")

_undo: list[Callable[[], object]] = []


def _has_own_plugins(loader: Any) -> bool:
    """Importing a user's file could run anything, and stock would not do that in the controller."""
    folders = (*loader._extra_dirs, *(loader.config or ()))
    return any(os.path.isdir(folder) and "ansible_mitogen" not in folder for folder in folders)


def _import_action(name: str) -> None:
    module_name = f"ansible.plugins.action.{name}"
    if module_name not in sys.modules:
        module = importlib.import_module(module_name)
        in_use = loaders.action_loader._module_cache
        _undo.append(lambda: module.__file__ in in_use or sys.modules.pop(module_name, None))


def _warm(variable_manager: Any, host_names: list[str]) -> None:
    # One worker would gain nothing.
    if _undo or len(host_names) < 2:
        return
    events.hits["warmth"] += 1
    _undo.append(lambda: None)
    for name in _LIBRARIES:
        importlib.import_module(name)
    if not _has_own_plugins(loaders.action_loader):
        for name in _ACTIONS:
            _import_action(name)
    for loader in (loaders.filter_loader, loaders.test_loader):
        if not loader._cached_non_collection_wrappers and not _has_own_plugins(loader):
            loader._ensure_non_collection_wrappers()
            _undo.append(loader._cached_non_collection_wrappers.clear)
    if not _has_own_plugins(loaders.connection_loader):
        for name in ("local", "ssh"):
            loaders.connection_loader.get(name, class_only=True)
    with contextlib.suppress(Exception):
        features.run_samples(variable_manager._loader)


def _cool() -> None:
    while _undo:
        _undo.pop()()


def install() -> None:
    events.before_forking.append(_warm)
    events.plugins_changed.append(_cool)
