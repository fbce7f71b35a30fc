"""The files and folders that a kept worker's cached imports and look-ups depend on. A fork would read them again."""

import glob
import os
import sys
import time
from collections.abc import Iterable

import ansible
from ansible.plugins import loader as loaders
from ansible.utils.collection_loader import AnsibleCollectionConfig

from ansible_myelin import _native

# Ansible looks for these once in each process.
_PROGRAMS = ("sshpass",)
# A file's times come from a clock that may be this far behind.
_CLOCK_TICK = 0.02
_ANSIBLE = os.path.dirname(ansible.__file__) + os.sep
_OURS = (_ANSIBLE, os.path.dirname(_native.__file__) + os.sep)

_Stamp = tuple[int, int, int] | None


def _stamp(path: str) -> _Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ctime_ns, status.st_ino, status.st_size


def _first_missing(path: str) -> str:
    """Many default folders share a parent that does not exist, so one `stat` of that parent covers them all."""
    while not os.path.lexists(parent := os.path.dirname(path)):
        path = parent
    return path


class Stamps:
    def __init__(self, paths: Iterable[str]) -> None:
        self._stamps: dict[str, _Stamp] = {}
        self._is_stale = False
        self.add(paths)

    def add(self, paths: Iterable[str], read_since: float | None = None) -> None:
        """`read_since` is when they may have been read at the earliest, on the monotonic clock."""
        for path in {_first_missing(os.path.abspath(path)) for path in paths} - self._stamps.keys():
            stamp = self._stamps[path] = _stamp(path)
            if stamp and read_since is not None:
                self._is_stale |= time.time() - stamp[0] / 1e9 < time.monotonic() - read_since + _CLOCK_TICK

    def unchanged(self) -> bool:
        return not self._is_stale and all(_stamp(path) == stamp for path, stamp in self._stamps.items())


def _subfolders(folder: str, *patterns: str) -> list[str]:
    found = (os.path.join(folder, name) for pattern in patterns for name in glob.glob(pattern, root_dir=folder))
    return [path for path in found if "__pycache__" not in path]


def search_paths() -> list[str]:
    """Where a library, a program, a plugin or a collection could come or go."""
    paths = [*sys.path, *(os.path.join(folder, name) for folder in os.get_exec_path() for name in _PROGRAMS)]
    for _, loader in loaders.get_all_plugin_loaders():
        paths += loader._extra_dirs
        for folder in map(os.path.expanduser, loader.config or ()):
            paths += [folder, *(_subfolders(folder, "*/", "*/*/") if os.path.isdir(folder) else ())]
    for root in AnsibleCollectionConfig.collection_paths:
        folder = os.path.join(root, "ansible_collections")
        paths += [folder, *_subfolders(folder, "*/")] if _ANSIBLE not in folder else ()
    return paths + sources_of(name for name in list(sys.modules) if name.startswith("ansible_collections."))


def sources_of(module_names: Iterable[str]) -> list[str]:
    """The modules' files and folders, but for Python's and Ansible's own."""
    paths: list[str] = []
    for name in module_names:
        if name.partition(".")[0] not in sys.stdlib_module_names:
            namespace = getattr(sys.modules.get(name), "__dict__", {})
            found = (namespace.get("__file__"), *(namespace.get("__path__") or ()))
            paths += [path for path in found if isinstance(path, str) and not path.startswith(_OURS)]
    return list(filter(os.path.exists, paths))
