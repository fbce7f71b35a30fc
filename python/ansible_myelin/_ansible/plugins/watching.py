"""Running plugins that nobody has read in a kept worker, which stays only if they are seen to leave nothing behind."""

import contextlib
import functools
import itertools
import logging
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import Any

from ansible import constants
from ansible.plugins import loader as loaders

from ansible_myelin._ansible.common import events
from ansible_myelin._ansible.plugins import evidence, lists
from ansible_myelin._patching import Function, Need, PatchSet, Process, around, listens_to
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.jobs import Lane
from ansible_myelin._pool.reasons import Reason
from ansible_myelin._pool.scope import Scope

_log = logging.getLogger(__name__)
# Connections keep sessions, and the other types run for every job or in the controller.
_KINDS = frozenset({"action", "become", "filter", "lookup", "shell", "test"})
# After this many changes in the controller, a plugin is taken to keep state.
_MOST_CHANGES = 3
# Keys in a job's scope.
_USED = "plugins that are watched"
_ENVIRONMENT = "the environment before the first of them"
_CHANGE = "what an import has left"

# The native modules through which code reads the world outside, and their functions that give every job the same.
_READING = frozenset(
    {"posix", "time", "_io", "io", "_random", "_socket", "_uuid", "datetime", "_datetime", "pwd", "grp"}
)
_STEADY = frozenset({"fspath", "getcwd", "lstat", "readlink", "getuid", "geteuid", "uname", "getvalue", "write"})


def _is_own_code(frame: FrameType | None) -> bool:
    """Whether the nearest module that is being run is nearer than the machinery that imports it."""
    while frame and frame.f_code.co_name != "<module>":
        if frame.f_code.co_filename.startswith("<frozen importlib") or frame.f_code.co_name == "_load_module_source":
            return False
        frame = frame.f_back
    return True


def _reads_the_world(function: Any) -> bool:
    if function.__name__ in _STEADY or function.__name__.startswith("_path_"):
        return False
    owner = function.__self__
    kind = owner if isinstance(owner, type) else type(owner)
    modules = {function.__module__} if function.__module__ else {base.__module__ for base in kind.__mro__}
    return not _READING.isdisjoint(modules)


def _asked_by_loader(frame: FrameType) -> str | None:
    """The module of the plugin's class in whose method this frame runs, unless it is vetted or being imported."""
    while (
        frame.f_globals is not vars(loaders) and frame.f_back and not frame.f_code.co_filename.startswith("<frozen i")
    ):
        if frame.f_back.f_globals is vars(loaders):
            name = str(frame.f_globals.get("__name__"))
            return None if evidence.is_myelins(name) or evidence.is_platforms(name, sys.modules.get(name)) else name
        frame = frame.f_back
    return None


def _may_profile(scope: Scope) -> bool:
    """What another thread imports is not recorded, which the end of the job shows."""
    return scope.lane is Lane.PERSISTENT and threading.current_thread() is threading.main_thread()


@contextlib.contextmanager
def _unprofiled() -> Iterator[None]:
    """Making the record takes several times as long while each of its calls is looked at."""
    if is_ours := isinstance(profiler := sys.getprofile(), functools.partial):
        sys.setprofile(None)
    try:
        yield
    finally:
        if is_ours:
            sys.setprofile(profiler)


def _has_own_plugins() -> bool:
    folders = (folder for kind in _KINDS for folder in getattr(loaders, f"{kind}_loader")._extra_dirs)
    collections = (name for name in sys.modules.copy() if name.startswith("ansible_collections."))
    return any(os.path.isdir(folder) and not lists.is_mitogens(folder) for folder in folders) or any(
        name.count(".") == 2 and name.split(".", 1)[1] not in ("ansible.builtin", "myelin.core") for name in collections
    )


def _restore(environment: dict[bytes, bytes]) -> None:
    for name in os.environb.keys() - environment.keys():
        del os.environb[name]
    os.environb.update(environment.items() - os.environb.items())


@functools.cache
def _modules_of(path: str) -> set[str]:
    names = [name for name, module in sys.modules.copy().items() if evidence.file_of(module) == path]
    return {path}.union(*map(evidence.modules_used_by, names))


class Watching(PatchSet):
    name = "watching"
    need = Need.KEPT_WORKERS
    processes = Process.CONTROLLER | Process.WORKER

    def __init__(self) -> None:
        self._code: evidence.Code | None = None
        self._data: evidence.Data | None = None
        # The variable manager, through which a plugin can reach the inventory, the loader and every variable.
        self._manager: Any = None
        # Sets of plugins, one at least of which has left something behind.
        self._suspects: set[frozenset[str]] = set()
        # Modules that read a file, the time or the like as this worker imported them. Each fork would do so anew.
        self._dated: set[str] = set()
        self._sought: set[tuple[str, str]] = set()
        self._depth = 0
        # Whether the last job was found to have changed nothing.
        self._is_current = False
        self._in_controller: set[str] = set()
        self._changes: dict[str, int] = {}

    def follow(self, manager: Any) -> None:
        if self._code and manager._loader is not self._code.loader:
            self._code = None
        self._manager, self._data, self._in_controller = manager, None, set()

    def is_hopeful(self, kind: str, name: str, scope: Scope | None = None) -> bool:
        """Whether a worker might be kept after this plugin, and the others that the job has used."""
        used = {f"{kind}:{name}", *(scope.own.get(_USED, ()) if scope else ())}
        return kind in _KINDS and self._manager is not None and not any(each <= used for each in self._suspects)

    def suspect(self, names: Iterable[str]) -> None:
        self._suspects.add(frozenset(names))

    @_unprofiled()
    def _begin(self) -> evidence.Code:
        if self._code is None or self._code.is_bloated:
            self._code = evidence.Code(self._manager._loader)
        elif self._is_current:
            self._code.add_modules()
        else:
            self._code.accept()
        if self._data is None or self._data.is_bloated:
            self._data = evidence.Data([self._manager])
        self._data.change()
        return self._code

    def _change(self) -> str | None:
        assert self._code is not None and self._data is not None
        return self._code.change() or self._data.change()

    def _can_be_read(self, kind: str, plugin: Any) -> bool:
        assert self._code is not None
        # A plugin is given an option's default itself, and not a copy.
        if options := constants.config._plugins.get(kind, {}).get(plugin._load_name):
            self._code.add(options)
        function = getattr(plugin, "j2_function", None)
        if function is not None and not self._code.add(function):
            self._code.opaque.add(f"{plugin._original_path}")
        if not (doubtful := self._code.opaque | self._dated):
            return True
        return doubtful.isdisjoint(_modules_of(plugin._original_path))

    # In a worker.

    @listens_to(events.after_forking)
    def forget_controller(self) -> None:
        # Kept, since freeing it would write to every page that it shares with the controller.
        self._inherited, self._data = self._data, None
        self._in_controller = set()

    def begin_job(self, scope: Scope) -> None:
        """Before any of a plugin's code runs."""
        if _USED not in scope.own:
            self._begin()
            scope.own[_USED], scope.own[_ENVIRONMENT] = set(), dict(os.environb)
            self._is_current = False

    def admit(self, scope: Scope, kind: str, name: str, plugin: Any) -> bool:
        """False if there will be no telling what the plugin has left."""
        if not self.is_hopeful(kind, name, scope):
            return False
        self.begin_job(scope)
        if f"{kind}:{name}" not in scope.own[_USED] and not self._can_be_read(kind, plugin):
            return False
        scope.own[_USED].add(f"{kind}:{name}")
        return True

    def end_job(self, scope: Scope) -> None:
        used = scope.own.get(_USED)
        self._is_current = False
        if used is None or not (used or scope.wanted_lane):
            return
        if scope.retire:
            scope.unvetted |= used if scope.tainted and not scope.unvetted else set()
            return
        if change := scope.own.get(_CHANGE) or self._change():
            # The job itself has been muted by now. One that was handed back must have no effect.
            was_muted, scope.muted = scope.muted, bool(scope.wanted_lane)
            _log.debug("%s changed under %s", change, ", ".join(sorted(used)))
            scope.muted = was_muted
            scope.unvetted |= used
            scope.taint(Reason.UNVETTED_PLUGIN)
        else:
            self._is_current = True
            _restore(scope.own[_ENVIRONMENT])

    @contextlib.contextmanager
    def importing(self, name: str, *, is_plugin: bool, is_library: bool = False) -> Iterator[None]:
        """A module is recorded as its import ends, or what the first job does to it would pass for how it began."""
        scope = scopes.current()
        if scope is None or not _may_profile(scope):
            yield
            return
        profiler = sys.getprofile()
        is_ours = isinstance(profiler, functools.partial)
        is_profiled = not is_library and (is_plugin or _USED in scope.own or self._depth or is_ours)
        if is_profiled and not (profiler is None or is_ours):
            self._dated.add(name)
        elif is_profiled or is_ours:
            sys.setprofile(functools.partial(self._note_call, name) if is_profiled else None)
        self._depth += 1
        doubts, environment = len(self._dated), dict(os.environb) if self._depth == 1 else None
        try:
            yield
        finally:
            self._depth -= 1
            if sys.getprofile() is not profiler:
                sys.setprofile(profiler)
            if not self._depth and _USED in scope.own:
                assert self._code is not None
                doubts += len(self._code.opaque)
                with _unprofiled():
                    self._code.add_modules()
                # Nothing at the top of a plugin's file tells that it uses what a function of its imports.
                is_doubtful = not is_plugin and len(self._dated) + len(self._code.opaque) > doubts
                # A later job would have the module, and not its change to the environment.
                if is_doubtful or environment != dict(os.environb):
                    scope.own[_CHANGE] = name

    def _note_call(self, name: str, frame: FrameType, event: str, function: Any) -> None:
        if event == "c_call" and _reads_the_world(function) and _is_own_code(frame):
            _log.debug("%s calls %s as it is imported", name, function.__name__)
            self._dated.add(name)

    def is_first_search(self, scope: Scope, loader: Any, name_in_collection: str | None) -> bool:
        """Whether a search for a filter or a test will ask classes that nobody has read for their functions."""
        if not _may_profile(scope):
            return False
        if name_in_collection and (loader.subdir, name_in_collection) not in self._sought:
            self._sought.add((loader.subdir, name_in_collection))
            return True
        folders = itertools.chain(loader._extra_dirs, loader.config or ())
        return not loader._cached_non_collection_wrappers and any(map(os.path.isdir, folders))

    @contextlib.contextmanager
    def searching(self) -> Iterator[None]:
        """Their answers are kept as a module is, so what they read on the way dates them too."""
        if (profiler := sys.getprofile()) is None:
            sys.setprofile(functools.partial(self._note_call_in_search))
        try:
            yield
        finally:
            if profiler is None:
                sys.setprofile(None)

    def _note_call_in_search(self, frame: FrameType, event: str, function: Any) -> None:
        if event == "c_call" and _reads_the_world(function) and (name := _asked_by_loader(frame)):
            _log.debug("%s calls %s as it is loaded", name, function.__name__)
            self._dated.add(name)

    @around("importlib._bootstrap:_load_unlocked(spec)", "A module is watched from its import")
    def note_import(self, load: Function, spec: Any) -> Any:
        origin = str(spec.origin)
        if spec.name.startswith("ansible_collections."):
            # Ansible's name for a folder that has no code to run.
            is_library = os.path.basename(origin) == "__synthetic__"
        else:
            is_library = (
                origin.startswith(evidence.LIBRARIES) or not spec.has_location or evidence.is_platforms(spec.name, None)
            )
        with self.importing(spec.name, is_plugin=False, is_library=is_library):
            return load(spec)

    # In the controller.

    @listens_to(events.before_forking)
    def record_for_all(self, manager: Any, host_names: list[str]) -> None:
        """Or each worker would make its own record, and copy every page that it shares with the controller."""
        if self._code is None and len(host_names) > 2 and _has_own_plugins():
            self._code = evidence.Code(manager._loader)

    def admit_in_controller(self, kind: str, name: str, plugin: Any) -> bool:
        """False if workers must be replaced whatever it does."""
        if not self.is_hopeful(kind, name):
            return False
        if not self._in_controller:
            self._is_current = False
            self._begin()
        assert self._code is not None
        self._code.add_modules()
        if f"{kind}:{name}" not in self._in_controller and not self._can_be_read(kind, plugin):
            return False
        self._in_controller.add(f"{kind}:{name}")
        return True

    def controller_has_changed(self) -> bool:
        """Since it began to run the plugins that it has run since the last call."""
        used, self._in_controller = self._in_controller, set()
        if not used or not (change := self._change()):
            return False
        _log.debug("%s changed in the controller under %s", change, ", ".join(sorted(used)))
        # What the plugin has made may be opaque.
        self._code = None
        key = " ".join(sorted(used))
        self._changes[key] = self._changes.get(key, 0) + 1
        if self._changes[key] >= _MOST_CHANGES:
            self.suspect(used)
        return True
