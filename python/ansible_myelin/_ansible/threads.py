"""Giving each job thread its own copy of what upstream keeps once for a process, or a lock around it."""

import io
import sys
import threading
from collections.abc import Callable
from typing import Any

from ansible.plugins import loader as loaders
from ansible.utils.collection_loader import AnsibleCollectionConfig

from ansible_myelin._ansible import features
from ansible_myelin._pool import scope as scopes
from ansible_myelin._wrapping import Function, around

# Each fills a cache in several steps, and another thread must not see it half full.
_FILLING_CACHES = (
    (loaders.PluginLoader, "find_plugin_with_context"),
    (loaders.PluginLoader, "_get_paths_with_context"),
    (loaders.PluginLoader, "_load_module_source"),
    (loaders.PluginLoader, "_load_config_defs"),
    (loaders.Jinja2Loader, "get_with_context"),
    (loaders.Jinja2Loader, "_ensure_non_collection_wrappers"),
)


class _PerJob:
    """An attribute that each job has its own value of."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make

    def __get__(self, *_: Any) -> Any:
        scope = scopes.current()
        if scope is None:
            return self._make()
        if self not in scope.own:
            scope.own[self] = self._make()
        return scope.own[self]

    def __set__(self, _: Any, value: Any) -> None:
        scopes.required().own[self] = value


class _JobOutput:
    """Upstream captures what a job prints, in order to warn about it."""

    def __init__(self) -> None:
        self._buffer = _PerJob(io.StringIO)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._buffer.__get__(), name)


def make_process_shareable(loader: Any, inventory: Any) -> None:
    lock = threading.RLock()

    def locked(function: Function, *args: Any, **kwargs: Any) -> Any:
        with lock:
            return function(*args, **kwargs)

    for owner, name in _FILLING_CACHES:
        around(owner, name)(locked)
    around(type(inventory), "get_hosts")(locked)
    inventory.get_groups_dict()
    # Worked out on first use.
    _ = AnsibleCollectionConfig.collection_paths

    # Resolving a relative path changes the base folder for a moment.
    base_folder = loader._basedir
    per_job = {"_basedir": _PerJob(lambda: base_folder), "_tempfiles": _PerJob(set)}
    kind = type(loader)

    def as_upstreams(loader: Any, _: int) -> tuple[Any, ...]:
        # A vault value leads to the loader, and so brings it into copies and results.
        return object.__new__, (kind,), vars(loader) | {name: getattr(loader, name) for name in per_job}

    loader.__class__ = type(
        kind.__name__, (kind,), {**per_job, "__reduce_ex__": as_upstreams, "__module__": kind.__module__}
    )
    if features.DETACHES_WORKERS:
        sys.stdout, sys.stderr = _JobOutput(), _JobOutput()
