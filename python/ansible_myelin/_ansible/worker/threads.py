"""Giving each job thread its own copy of what upstream keeps once for a process, or a lock around it."""

import io
import sys
import threading
from typing import Any

from ansible.utils.collection_loader import AnsibleCollectionConfig

from ansible_myelin._ansible.compat import features
from ansible_myelin._ansible.worker.per_job import PerJob
from ansible_myelin._patching import Function, Need, PatchSet, Process, around, on_instance

_LOADER = "ansible.plugins.loader:"
_HALF_FULL = "It fills a cache in several steps, and another thread must not see that half full"


class _JobOutput:
    """Upstream captures what a job prints, in order to warn about it."""

    def __init__(self) -> None:
        self._buffer = PerJob(io.StringIO)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._buffer.__get__(), name)


class Threads(PatchSet):
    name = "threads"
    need = Need.KEPT_WORKERS
    processes = Process.WORKER

    def __init__(self) -> None:
        self._lock = threading.RLock()

    def share_process(self, loader: Any, inventory: Any) -> None:
        self.install()
        inventory.get_groups_dict()
        # Worked out on first use.
        _ = AnsibleCollectionConfig.collection_paths
        self._base_folder = loader._basedir
        self.apply(self.loader_for_each_job, loader)
        if features.DETACHES_WORKERS:
            sys.stdout, sys.stderr = _JobOutput(), _JobOutput()

    @around(_LOADER + "PluginLoader.find_plugin_with_context", _HALF_FULL)
    @around(_LOADER + "PluginLoader._get_paths_with_context", _HALF_FULL)
    @around(_LOADER + "PluginLoader._load_module_source", _HALF_FULL)
    @around(_LOADER + "PluginLoader._load_config_defs", _HALF_FULL)
    @around(_LOADER + "Jinja2Loader.get_with_context", _HALF_FULL)
    @around(_LOADER + "Jinja2Loader._ensure_non_collection_wrappers", _HALF_FULL)
    @around("ansible.inventory.manager:InventoryManager.get_hosts", _HALF_FULL)
    def one_at_a_time(self, function: Function, *args: Any, **kwargs: Any) -> Any:
        with self._lock:
            return function(*args, **kwargs)

    @on_instance(
        "ansible.parsing.dataloader:DataLoader.__class__",
        "Resolving a relative path changes the base folder for a moment, and decrypted files are a job's own",
    )
    def loader_for_each_job(self, kind: type) -> type:
        per_job = {"_basedir": PerJob(lambda: self._base_folder), "_tempfiles": PerJob(set)}

        def as_upstreams(loader: Any, _: int) -> tuple[Any, ...]:
            # A vault value leads to the loader, and so brings it into copies and results.
            return object.__new__, (kind,), vars(loader) | {name: getattr(loader, name) for name in per_job}

        return type(kind.__name__, (kind,), {**per_job, "__reduce_ex__": as_upstreams, "__module__": kind.__module__})
