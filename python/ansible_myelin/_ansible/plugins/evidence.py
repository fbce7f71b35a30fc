"""Everything that a plugin could leave behind in a process, recorded so that a change to it shows.

That is each object that can be reached from a module, and what the interpreter keeps out of their reach.
"""

import collections
import contextlib
import contextvars
import datetime
import decimal
import functools
import gc
import importlib.util
import itertools
import locale
import operator
import os
import pickle
import re
import resource
import signal
import socket
import stat
import struct
import sys
import sysconfig
import threading
import time
import types
import weakref
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import ansible
from ansible.parsing.dataloader import DataLoader

from ansible_myelin import _native
from ansible_myelin._ansible.plugins import caches

_ANSIBLE = os.path.dirname(ansible.__file__) + os.sep
# What vetted plugins run on too. Its native objects, such as files and locks, are taken on trust.
_PLATFORM = sys.stdlib_module_names | {
    *("__main__", "ansible_mitogen", "mitogen", "jinja2", "markupsafe", "yaml", "_yaml", "packaging", "resolvelib"),
    *("cryptography", "cffi", "_cffi_backend", "_openssl"),
}
LIBRARIES = tuple(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib"))
_IMPORT = re.compile(rb"^[ \t]*(?:from|import)[ \t]+([\w.]+)", re.MULTILINE)
_NO_NAMES: frozenset[str] = frozenset()
_CACHED_FUNCTION = type(functools.cache(len))
_HEAP_TYPE, _IMMUTABLE_TYPE, _HAS_GC = 1 << 9, 1 << 8, 1 << 14

# Native types that cannot change.
_VALUES = (
    *(str, bytes, int, float, complex, range, slice, re.Pattern, struct.Struct, decimal.Decimal, weakref.ref),
    *(datetime.date, datetime.time, datetime.timedelta, datetime.tzinfo, operator.itemgetter, operator.attrgetter),
    *(types.NoneType, types.EllipsisType, types.NotImplementedType, types.CodeType, types.GenericAlias),
    *(types.UnionType, types.GetSetDescriptorType, types.MemberDescriptorType, types.MethodDescriptorType),
    *(types.WrapperDescriptorType, types.ClassMethodDescriptorType),
)
_VALUE_NAMES = {"_abc_data", "_tuplegetter", "PyCapsule", "TypeVar", "ParamSpec", "TypeVarTuple", "TypeAliasType"}
# Native types whose referents are all of their state.
_TRANSPARENT = (
    *(dict, list, set, frozenset, tuple, collections.deque, type, property, classmethod, staticmethod, BaseException),
    *(types.FunctionType, types.MethodType, types.CellType, types.MappingProxyType),
    *(types.SimpleNamespace, types.BuiltinFunctionType, types.MethodWrapperType, functools.partial),
)
# What other native types hold, which may change in its turn.
_CONTENTS: dict[type, Callable[[Any], list[Any]]] = {
    _CACHED_FUNCTION: gc.get_referents,
    contextvars.ContextVar: lambda variable: [variable.get(None), *gc.get_referents(variable)],
    threading.local: lambda local: [*vars(local).values()],
}
# How to read other native types. Any that is not here is pickled.
_READERS: dict[type, Callable[[Any], object]] = {
    _CACHED_FUNCTION: lambda function: function.cache_info().misses,
    # A value is held, or the next could be given its address.
    contextvars.ContextVar: lambda variable: (id(value := variable.get(None)), value),
    threading.local: lambda local: {name: (id(value), value) for name, value in vars(local).items()},
    itertools.count: repr,
    type(threading.Lock()): repr,
    type(threading.RLock()): repr,
}


class _Treatment(NamedTuple):
    follow_referents: bool = False
    exempt_attributes: frozenset[str] | None = None
    report: bool = False


def _is_native(kind: type) -> bool:
    return kind.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE | _HAS_GC) != _HEAP_TYPE | _HAS_GC or isinstance(
        vars(kind).get("__new__"), types.BuiltinFunctionType
    )


def _native_base(kind: type) -> type:
    return next(base for base in kind.__mro__ if _is_native(base) and base.__name__ != "Generic")


def is_myelins(module_name: object) -> bool:
    return str(module_name).startswith(("ansible_myelin", "ansible_collections.myelin"))


def _treat(kind: type) -> _Treatment:
    names = [caches.name_of(base) for base in kind.__mro__]
    if is_myelins(kind.__module__) or not caches.WHOLE.isdisjoint(names) or kind.__name__ in _VALUE_NAMES:
        return _Treatment()
    if issubclass(kind, types.ModuleType):
        return _Treatment(exempt_attributes=_NO_NAMES)
    base = _native_base(kind)
    is_transparent = issubclass(base, _TRANSPARENT)
    has_slots = any(vars(each).get("__slots__") for each in kind.__mro__)
    # Their `__dict__`, if they have made one, is among their referents.
    has_dict = kind.__dictoffset__ and not issubclass(kind, type | types.FunctionType)
    return _Treatment(
        is_transparent or has_slots,
        _NO_NAMES.union(*(caches.OF_CLASSES.get(name, ()) for name in names)) if has_dict else None,
        not (is_transparent or base is object or issubclass(base, _VALUES)),
    )


def _treat_as_data(kind: type) -> _Treatment:
    if issubclass(kind, DataLoader):
        return _treat(kind)._replace(exempt_attributes=caches.OF_THE_LOADER)
    is_code = issubclass(kind, type | types.ModuleType | types.FunctionType)
    return _Treatment() if is_code else _treat(kind)


def is_platforms(name: str, module: Any) -> bool:
    """A project's plugin is given a name in Ansible's package."""
    package = name.partition(".")[0]
    if package != "ansible" and not name.startswith("ansible_collections.ansible.builtin"):
        return package in _PLATFORM
    return str(file_of(module) or _ANSIBLE).startswith((_ANSIBLE, "<"))


def file_of(module: Any) -> object:
    return _namespace(module).get("__file__")


def _namespace(module: Any) -> dict[str, Any]:
    return object.__getattribute__(module, "__dict__") if issubclass(type(module), types.ModuleType) else {}


def _read(thing: Any) -> object:
    """None if there is no telling."""
    try:
        return _READERS.get(_native_base(type(thing)), pickle.dumps)(thing)
    except Exception:
        # Pickling runs the object's own code.
        return None


def _locked_files() -> list[str]:
    """A fork's exit would release them. Only Linux says."""
    locked = []
    for entry in os.scandir("/proc/self/fd") if os.path.isdir("/proc/self/fdinfo") else ():
        number = entry.name
        # Another thread may have closed it.
        with contextlib.suppress(OSError):
            if stat.S_IFMT(os.fstat(int(number)).st_mode) in (stat.S_IFREG, stat.S_IFDIR):
                with open(f"/proc/self/fdinfo/{number}", "rb", buffering=0) as file:
                    locked += [number] if b"\nlock:" in file.read() else []
    return locked


def _interpreter() -> dict[str, object]:
    return {
        "a lock on a file": _locked_files(),
        # The C library keeps the last TZ that it has read.
        "the time zone": [(each.tm_zone, each.tm_gmtoff) for each in map(time.localtime, (0, 1 << 30))],
        "the locale": locale.setlocale(locale.LC_ALL),
        "the sockets' timeout": socket.getdefaulttimeout(),
        "a signal's handler": [*map(signal.getsignal, range(1, 32))],
        "a limit": [sys.getrecursionlimit(), os.nice(0), *map(resource.getrlimit, range(10))],
        "the user": (os.geteuid(), os.getegid()),
        "the decimal context": (decimal.getcontext().prec, decimal.getcontext().rounding),
        "the interpreter's hooks": (sys.gettrace(), gc.isenabled()),
    }


def _describe(thing: Any, lost: list[Any], gained: list[Any]) -> str:
    """Only types and attributes' names: keys and values may be secret."""
    if type(thing) is dict and isinstance(name := thing.get("__name__"), str) and "__spec__" in thing:
        return f"{name}.{(gained or lost or [''])[0]}"
    return f"a {type(thing).__name__}"


class Code:
    """The modules, and all that they hold."""

    def __init__(self, loader: Any) -> None:
        """The run's loader is left to `Data`. What a loader of a plugin's own remembers is the plugin's state."""
        self._heap = _native.Heap(_treat, caches.EVERYWHERE)
        self.loader = loader
        self._heap.reserve(loader, _NO_NAMES)
        self._modules: dict[str, Any] = {}
        self._readings: list[tuple[Any, object]] = []
        self._interpreter = _interpreter()
        # The modules that hold something whose state cannot be read, such as a generator or an open file.
        self.opaque: set[str] = set()
        self._heap.reserve(sys.modules, _NO_NAMES)
        self.add_modules()
        self._first_size = len(self._heap)

    @property
    def is_bloated(self) -> bool:
        """It keeps alive whatever it has seen."""
        return len(self._heap) > 3 * self._first_size

    def add_modules(self) -> None:
        if sys.modules == self._modules:
            return
        new = {name: module for name, module in sys.modules.copy().items() if self._modules.get(name) is not module}
        self._modules |= new
        for namespace in map(_namespace, new.values()):
            # By its own name: Ansible's modules are also those of the collection ansible.builtin.
            exempt = caches.OF_MODULES.get(str(namespace.get("__name__")), _NO_NAMES)
            self._heap.reserve(namespace, exempt)
            # These may have other names too.
            for name in exempt & namespace.keys():
                self._heap.reserve(namespace[name], _NO_NAMES)
        classes = []
        for name, attributes in caches.OF_CLASSES.items():
            package, _, kind_name = name.partition(".")
            for namespace in (_namespace(module) for each, module in new.items() if each.startswith(package)):
                if isinstance(kind := namespace.get(kind_name), type) and caches.name_of(kind) == name:
                    # The only referent of a class's read-only view is the dict behind it.
                    self._heap.reserve(own := gc.get_referents(vars(kind))[0], attributes)
                    classes.append(own)
        foreign = {name: each for name, each in new.items() if not (is_platforms(name, each) or is_myelins(name))}
        platform = (module for name, module in new.items() if name not in foreign and not is_myelins(name))
        self._heap.add([*map(_namespace, platform), *classes])
        for name, module in foreign.items():
            if not self.add(_namespace(module), module):
                self.opaque.add(name)

    def add(self, *roots: Any) -> bool:
        """Whether all of their state can be read."""
        readings = [(thing, _read(thing)) for thing in self._heap.add(roots)]
        self._readings += [pair for pair in readings if pair[1] is not None]
        inside = [read(thing) for thing, _ in readings if (read := _CONTENTS.get(_native_base(type(thing))))]
        return all([*(self.add(*each) for each in inside), *(reading is not None for _, reading in readings)])

    def accept(self) -> None:
        self.add_modules()
        self._heap.take_changes()
        self._modules = sys.modules.copy()
        self._readings = [(thing, _read(thing)) for thing, _ in self._readings]
        self._interpreter = _interpreter()

    def change(self) -> str | None:
        """Something that has changed since `accept` or the last call, and that a later job could notice."""
        if sys.modules != self._modules:
            return "sys.modules"
        changed = itertools.chain(
            (_describe(*change) for change in self._heap.take_changes() if not caches.is_harmless(*change)),
            (f"a {type(thing).__name__}" for thing, reading in self._readings if _read(thing) != reading),
            (name for name, value in _interpreter().items() if value != self._interpreter[name]),
        )
        return ", ".join(dict.fromkeys(changed)) or None


class Data:
    """Some of Ansible's objects, and all that they hold but code."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self._heap = _native.Heap(_treat_as_data, caches.EVERYWHERE)
        self._heap.add([*roots])
        self._first_size = len(self._heap)

    @property
    def is_bloated(self) -> bool:
        return len(self._heap) > 3 * self._first_size + 10_000

    def change(self) -> str | None:
        return next((_describe(*change) for change in self._heap.take_changes()), None)


def _named_in_source(module: Any) -> list[str]:
    """Neither `from settings import TABLE` nor an import in a function leaves a trace in the module."""
    path, names = str(file_of(module)), []
    if path.endswith(".py") and not path.startswith(LIBRARIES):
        with contextlib.suppress(OSError), open(path, "rb") as file:
            for name in _IMPORT.findall(file.read()):
                with contextlib.suppress(ImportError):
                    names.append(importlib.util.resolve_name(name.decode(), _namespace(module).get("__package__")))
    return names


def modules_used_by(name: str) -> set[str]:
    """It, and those outside the platform that it imports, directly or not."""
    found, pending = set(), [name]
    while pending:
        name = pending.pop()
        if name not in found and (module := sys.modules.get(name)) and not is_platforms(name, module):
            found.add(name)
            pending += _named_in_source(module)
            for value in [*_namespace(module).values()]:
                kind = type(value)
                if issubclass(kind, types.ModuleType):
                    pending.append(str(_namespace(value).get("__name__")))
                else:
                    pending.append(str((value if issubclass(kind, type | types.FunctionType) else kind).__module__))
    return found
