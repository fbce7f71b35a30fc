"""Loading the built-in filters and tests once, before the forks, so that each worker does not.

The controller itself must not seem to have loaded them: that would hide a later plugin of the same name, or a
library that the run installs. So they are set aside, and a new worker takes them only if nothing has changed since.
"""

import importlib
import os
import sys
from typing import Any

from ansible.plugins import loader as loaders

from ansible_myelin._ansible.common import clones, disk, events
from ansible_myelin._ansible.compat import features
from ansible_myelin._ansible.speed.base import Optimisation
from ansible_myelin._patching import listens_to

# These import nothing that may be missing, and register nothing.
_LIBRARIES = ("ansible.executor.module_common", "ansible.executor.interpreter_discovery", "zipfile")


def _has_own_plugins(loader: Any) -> bool:
    return any(map(os.path.isdir, (*loader._extra_dirs, *(loader.config or ()))))


class _SetAside:
    def __init__(self) -> None:
        self.stamps = disk.Stamps(sys.path)
        before = set(sys.modules)
        self._twins = {}
        for loader in (loaders.filter_loader, loaders.test_loader):
            if not loader._cached_non_collection_wrappers:
                twin = self._twins[loader] = clones.shallow(loader)
                twin._module_cache, twin._cached_non_collection_wrappers = {}, {}
                # Importing a user's file could run anything, and stock would not do that in the controller.
                twin._extra_dirs, twin.config, twin._paths = [], [], None
                twin._ensure_non_collection_wrappers()
        names = [name for name in sys.modules if name not in before]
        self._modules = {
            name: sys.modules.pop(name) for name in names if name.partition(".")[0] not in sys.stdlib_module_names
        }
        for name in self._modules:
            package, _, attribute = name.rpartition(".")
            getattr(sys.modules.get(package), "__dict__", {}).pop(attribute, None)

    def is_usable(self) -> bool:
        return (
            sys.modules.keys().isdisjoint(self._modules)
            and not any(loader._cached_non_collection_wrappers for loader in self._twins)
            and self.stamps.unchanged()
        )

    def take(self) -> None:
        sys.modules.update(self._modules)
        for name, module in self._modules.items():
            package, _, attribute = name.rpartition(".")
            if package in sys.modules and not name.startswith("ansible.plugins."):
                setattr(sys.modules[package], attribute, module)
        for loader, twin in self._twins.items():
            loader._module_cache.update(twin._module_cache)
            if not _has_own_plugins(loader):
                loader._cached_non_collection_wrappers = twin._cached_non_collection_wrappers


class Preload(Optimisation):
    name = "preload"
    purpose = "Built-in filters and tests are loaded once for all workers"
    relies_on = (
        "ansible.plugins.loader:Jinja2Loader._ensure_non_collection_wrappers",
        "ansible.plugins.loader:PluginLoader.all",
    )
    _set_aside: _SetAside | None = None

    @listens_to(events.before_forking)
    def load(self, variable_manager: Any, host_names: list[str]) -> None:
        # One worker would gain nothing.
        if len(host_names) < 2 or (self._set_aside and self._set_aside.is_usable()):
            return
        # A library that the run has installed is imported only when Ansible asks for it.
        if self._set_aside and not self._set_aside.stamps.unchanged():
            return
        if self._set_aside is None:
            for name in _LIBRARIES:
                importlib.import_module(name)
            features.run_samples(variable_manager._loader)
        self._set_aside = _SetAside()

    @listens_to(events.after_forking)
    def take(self) -> None:
        if self._set_aside and self._set_aside.is_usable():
            self.hits += 1
            self._set_aside.take()
