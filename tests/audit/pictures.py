"""Values as plain data, with their types, tags and order, to be compared within or between processes.

Taking a picture renders no template and decrypts nothing.
"""

import enum
import functools
import hashlib
import re
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ansible.inventory.group import Group
from ansible.inventory.host import Host
from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader
from ansible.parsing.vault import VaultLib
from ansible.playbook.base import FieldAttributeBase
from ansible.vars.hostvars import HostVars
from ansible.vars.manager import VariableManager

from ansible_myelin import _native
from ansible_myelin._ansible.speed import lazy_vars

from . import findings

# A plain string or None is its own picture. Any other is (type, tags, form, keys, contents).
Picture = Any
_LEAF, _ITEMS, _KEYS, _ATTRIBUTES = range(4)

# A process has one of each, and what a job can read of them is pictured on its own.
_SINGLETONS = (DataLoader, HostVars, InventoryManager, VariableManager)
_NAMED = (type, types.FunctionType, types.BuiltinFunctionType, types.MethodType, types.ModuleType)
_CODE = ("co_code", "co_consts", "co_names", "co_varnames", "co_freevars", "co_name", "co_filename", "co_linetable")
# Tags are pictured apart. A vault value keeps its text once something has decrypted it.
_NOT_ATTRIBUTES = frozenset({"_ansible_tags_mapping", "_plaintext"})
_MOST_DIGESTS = 4096


@functools.cache
def slots_of(kind: type) -> dict[str, Any]:
    return {
        name: member
        for base in kind.__mro__
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if isinstance(member, types.MemberDescriptorType)
    }


def filled_slots(thing: object) -> Iterator[tuple[str, Any]]:
    for name, member in slots_of(type(thing)).items():  # type: ignore[arg-type]
        try:
            yield name, member.__get__(thing)
        except AttributeError:
            continue


def attributes_of(thing: object) -> dict[str, Any]:
    own = object.__getattribute__(thing, "__dict__") if type(thing).__dictoffset__ else {}
    return {**own, **dict(filled_slots(thing))}


def of_parts(parts: Mapping[str, Picture], kind: str = "object") -> Picture:
    return kind, None, _ATTRIBUTES, tuple(parts), tuple(parts.values())


def plain(name: Any) -> Any:
    return "".join((name, "")) if isinstance(name, str) else name


def of_entries(entries: Mapping[Any, Picture], of_key: Callable[[Any], Picture] = plain) -> Picture:
    return "dict", None, _KEYS, tuple(map(of_key, entries)), tuple(entries.values())


def _filled_copy(unfilled: Any) -> Any:
    """The job's own stays as it is, so that the job meets it as it would without the audit."""
    (source,) = dict.values(unfilled)
    return lazy_vars.of(dict.copy(source), set(), may_wait=False)


class Camera:
    """Pictures each object once, so it is for one moment only."""

    def __init__(self) -> None:
        self._taken: dict[int, tuple[Any, Picture]] = {}

    def __call__(self, value: Any) -> Picture:
        if type(value) is lazy_vars.Unfilled:
            value = _filled_copy(value)
        kind = type(value)
        if kind is str or value is None:
            return value
        if kind is int or kind is bool or kind is float:
            return kind.__name__, None, _LEAF, None, repr(value)
        if (known := self._taken.get(id(value))) is None:
            self._taken[id(value)] = value, ("cycle", None, _LEAF, None, None)
            known = self._taken[id(value)] = value, (kind.__name__, self._tags(value), *self._contents(value, kind))
        return known[1]

    def attributes(self, state: Mapping[str, Any]) -> Picture:
        return of_parts({name: self(state[name]) for name in sorted(state) if name not in _NOT_ATTRIBUTES})

    def outline(self, value: Any) -> Picture:
        return type(value).__name__, self._tags(value), _LEAF, None, None

    def _tags(self, value: Any) -> Picture:
        if not hasattr(type(value), "_ansible_tags_mapping"):
            # Before tags, a parsed value had only its position.
            return getattr(value, "ansible_pos", None) if hasattr(type(value), "ansible_pos") else None
        table = getattr(value, "_ansible_tags_mapping", None) or {}
        return tuple(self(table[kind]) for kind in sorted(table, key=lambda kind: kind.__name__))

    def _contents(self, value: Any, kind: type) -> tuple[int, Any, Any]:
        if issubclass(kind, str):
            return _LEAF, None, plain(value)
        if issubclass(kind, dict):
            return _KEYS, tuple(map(self, dict.keys(value))), tuple(map(self, dict.values(value)))
        for base in (list, tuple):
            if issubclass(kind, base):
                return _ITEMS, None, tuple(map(self, base.__iter__(value)))
        if issubclass(kind, set | frozenset):
            return _ITEMS, None, tuple(sorted(map(self, value), key=repr))
        if issubclass(kind, _SINGLETONS):
            return _LEAF, None, None
        if issubclass(kind, VaultLib):
            return _ITEMS, None, tuple(plain(name) for name, _ in value.secrets or ())
        if issubclass(kind, Host | Group | enum.Enum):
            return _LEAF, None, plain(value.name)
        if issubclass(kind, FieldAttributeBase):
            return _LEAF, None, value._uuid
        if issubclass(kind, _NAMED):
            return _LEAF, None, (getattr(value, "__module__", None), getattr(value, "__qualname__", value.__name__))
        if kind is types.CodeType:
            return _ATTRIBUTES, _CODE, tuple(self(getattr(value, name)) for name in _CODE)
        if kind is types.MappingProxyType:
            return self._contents(dict(value), dict)
        # Numbers, bytes, dates and exceptions keep their state where no attribute shows it.
        native = next(base for base in kind.__mro__ if is_native(base))
        if native is not object:
            return _LEAF, None, re.sub(r" at 0x\w+", "", native.__repr__(value))  # type: ignore[call-arg]
        return self.attributes(attributes_of(value))[2:]  # type: ignore[no-any-return]


def is_native(kind: type) -> bool:
    immutable_type = 1 << 8
    return bool(kind.__flags__ & immutable_type)


_digests: dict[int, tuple[Any, _native.Snapshot, str]] = {}


def digest(value: Any) -> str:
    """Stands for the picture of large data that seldom changes."""
    known = _digests.get(id(value))
    if known is None or not known[1].unchanged():
        if len(_digests) > _MOST_DIGESTS:
            _digests.clear()
        text = ascii(Camera()(value)).encode()
        known = _digests[id(value)] = value, _native.Snapshot(value), hashlib.sha256(text).hexdigest()
    return known[2]


def differences(right: Picture, found: Picture, path: str) -> Iterator[str]:
    if right == found:
        return
    kinds = [each[0] if isinstance(each, tuple) else type(each).__name__ for each in (right, found)]
    if kinds[0] != kinds[1]:
        yield f"{path} is of type {kinds[1]}, not {kinds[0]}"
    elif isinstance(right, tuple) and right[1] != found[1]:
        yield f"{path} has other tags"
    elif not isinstance(right, tuple) or right[2] == _LEAF or right[2] != found[2]:
        yield f"{path} has another value"
    elif right[2] != _ITEMS:
        yield from _differences_by_key(right, found, path)
    elif len(right[4]) != len(found[4]):
        yield f"{path} has another length"
    else:
        for index, pair in enumerate(zip(right[4], found[4], strict=True)):
            yield from differences(pair[0], pair[1], f"{path}[{index}]")


def _differences_by_key(right: Picture, found: Picture, path: str) -> Iterator[str]:
    wanted, present = (
        {key[4] if isinstance(key, tuple) else key: (key, value) for key, value in zip(side[3], side[4], strict=True)}
        for side in (right, found)
    )
    for name in {**wanted, **present}:
        place = f"{path}.{name}".lstrip(".") if right[2] == _ATTRIBUTES else path + findings.step(name)
        if name not in present or name not in wanted:
            yield f"{place} is {'missing' if name in wanted else 'extra'}"
            continue
        if wanted[name][0] != present[name][0]:
            yield f"{place} has a key of another type, or with other tags"
        yield from differences(wanted[name][1], present[name][1], place)
    if wanted.keys() == present.keys() and list(wanted) != list(present):
        yield f"{path} is in another order"
