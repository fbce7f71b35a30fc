"""Look-ups on disk that a process remembers, and that a fork of stock's controller would make again."""

import contextlib
import glob
import importlib.machinery
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.plugins import loader as loaders

from . import effects

# Given a time, it names what had changed on disk by then and is remembered as it was before.
_Check = Callable[[int], Iterator[str]]
_Stamp = tuple[int, int, int] | None

_ENDINGS = ("", "/__init__.py", *importlib.machinery.all_suffixes())
_BEGAN = time.time_ns()


class _History:
    """What the interpreter's audit events have shown. A worker inherits the controller's."""

    def __init__(self) -> None:
        # Each module's file as it was when it ran, and each import that a module began while it ran.
        self.sources: dict[str, _Stamp] = {}
        self.imports: dict[tuple[str, str], dict[str, _Stamp]] = {}
        # What was remembered by work that stock's controller does not do.
        self.made_ahead: set[str] = set()
        self.as_in_stock: set[str] = set()


_history = _History()


def _stamp(path: str) -> _Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    # A folder's time changes when Python writes a compiled file in it.
    return (status.st_ino, 0, 0) if os.path.isdir(path) else (status.st_ino, status.st_size, status.st_mtime_ns)


def _changed_by(path: str, settled: int) -> bool:
    """Whether it last changed during the run and before `settled`. If it is gone, its folder tells when."""
    while not os.path.exists(path) and path != (path := os.path.dirname(path)):
        pass
    try:
        return _BEGAN < os.stat(path).st_ctime_ns < settled
    except OSError:
        return False


def _note_source(code: Any) -> None:
    if getattr(code, "co_name", None) == "<module>" and os.path.isabs(code.co_filename):
        _history.sources[code.co_filename] = _stamp(code.co_filename)


def _note_import(name: str, *_: Any) -> None:
    frame = sys._getframe(2)
    if frame.f_code.co_name == "<module>" and name.partition(".")[0] not in sys.stdlib_module_names:
        package = name
        while (package := package.rpartition(".")[0]) and package not in sys.modules:
            name = package
        folders = getattr(sys.modules[package], "__path__", ()) if package else sys.path
        paths = [os.path.join(folder, name.rpartition(".")[2]) + end for folder in folders for end in _ENDINGS]
        _history.imports[frame.f_globals.get("__name__", ""), name] = {path: _stamp(path) for path in paths}


def _files(stamps: dict[str, _Stamp]) -> _Check:
    return lambda settled: (path for path in stamps if _stamp(path) != stamps[path] and _changed_by(path, settled))


def _listing(folder: str, known: Callable[[], set[str]]) -> _Check:
    def check(settled: int) -> Iterator[str]:
        if _changed_by(folder, time.time_ns()):
            present = {
                path
                for path in glob.glob(os.path.join(glob.escape(folder), "*"))
                if os.path.isfile(path) and not path.endswith(("__init__.py", *constants.MODULE_IGNORE_EXTS))
            }
            paths = known()
            names = set(map(os.path.basename, paths))
            new = {path for path in present if os.path.basename(path) not in names}
            gone = {path for path in paths if os.path.dirname(path) == folder and not os.path.exists(path)}
            yield from (path for path in sorted(new | gone) if _changed_by(path, settled))

    return check


def _search_path(loader: Any) -> _Check:
    def check(settled: int) -> Iterator[str]:
        known = {entry.path for entry in loader._paths}
        for root in loader.config or ():
            for path in glob.glob(f"{root}/*/") + glob.glob(f"{root}/*/*/") if os.path.isdir(root) else ():
                if path[:-1] not in known and "__pycache__" not in path and _changed_by(path, settled):
                    yield path

    return check


def _of_loader(name: str, loader: Any) -> Iterator[tuple[str, _Check]]:
    def found() -> set[str]:
        return {entry.path for entry in list(loader._plugin_path_cache.get("", {}).values())}

    def loaded() -> set[str]:
        return set(loader._module_cache)

    if loader._paths is not None:
        yield f"{name}._paths", _search_path(loader)
    for folder in list(loader._searched_paths):
        yield f"{name}._searched_paths[{folder!r}]", _listing(folder, found)
    if getattr(loader, "_cached_non_collection_wrappers", None):
        for folder in (*loader._extra_dirs, *(loader.config or ())):
            yield f"{name}._cached_non_collection_wrappers[{folder!r}]", _python_only(_listing(folder, loaded))


def _python_only(check: _Check) -> _Check:
    return lambda settled: (path for path in check(settled) if path.endswith(".py"))


def _program(name: str, is_present: bool) -> _Check:
    def check(settled: int) -> Iterator[str]:
        if bool(shutil.which(name)) != is_present:
            yield name

    return check


def _planner(module: Any, path: str, kind: type) -> _Check:
    """Mitogen chooses how to run a module from its text."""

    def check(settled: int) -> Iterator[str]:
        if os.path.isfile(path) and _changed_by(path, settled):
            source = Path(path).read_bytes()
            if next((each for each in module._planners if each.detect(path, source)), None) is not kind:
                yield path

    return check


def _remembered() -> dict[str, _Check]:
    checks: dict[str, _Check] = {}
    for name, loader in vars(loaders).items():
        if isinstance(loader, loaders.PluginLoader):
            checks.update(_of_loader(name, loader))
    for name, module in sys.modules.copy().items():
        state = getattr(module, "__dict__", {})
        if (path := state.get("__file__")) in _history.sources:
            checks[f"sys.modules[{name!r}]"] = _files({path: _history.sources[path]})
        if name.endswith("connection.ssh") and (is_present := state.get("SSHPASS_AVAILABLE")) is not None:
            checks[f"{name}.SSHPASS_AVAILABLE"] = _program("sshpass", is_present)
    if planner := sys.modules.get("ansible_mitogen.planner"):
        for path, kind in planner._planner_by_path.copy().items():
            checks[f"ansible_mitogen.planner._planner_by_path[{path!r}]"] = _planner(planner, path, kind)
    for (importer, name), stamps in _history.imports.copy().items():
        if name in sys.modules:
            _history.imports.pop((importer, name), None)
        elif importer in sys.modules:
            checks[f"{importer}'s failed import of {name}"] = _files(stamps)
    for folder, finder in sys.path_importer_cache.copy().items():
        if finder is None:
            checks[f"sys.path_importer_cache[{folder!r}]"] = _files({folder: None})
    return checks


@contextlib.contextmanager
def made_ahead() -> Iterator[None]:
    """In the controller, around work that stock does not do there."""
    before = set(_remembered())
    _history.made_ahead.intersection_update(before)
    try:
        yield
    finally:
        _history.made_ahead.update(_remembered().keys() - before)


def inherit() -> None:
    """In a new worker."""
    _history.as_in_stock.update(_remembered().keys() - _history.made_ahead)


def outdated(settled: int) -> Iterator[str]:
    for name, check in _remembered().items():
        if name not in _history.as_in_stock:
            yield from (f"{name} is from before a change to {path}" for path in check(settled))


def install() -> None:
    effects.listeners.update({"exec": _note_source, "import": _note_import})
