"""Every object that can be reached from upstream's modules and from some roots, and what has changed in them.

The objects are checked in batches, by address. Only a batch that differs is looked at in Python.
"""

import collections
import contextlib
import contextvars
import functools
import gc
import io
import logging
import operator
import re
import sys
import threading
import types
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ansible_myelin import _native

from . import findings, pictures

_BATCH = 128
_UPSTREAM = re.compile(r"(ansible|ansible_collections|ansible_mitogen|mitogen|jinja2)(\.|$)")
# Myelin's objects that hold Ansible's data for a worker. What an optimisation holds is checked at each hit.
_HOLDERS = re.compile(r"ansible_myelin\._ansible\.(?!.*\b(speed|audit|plugins)\b)")
_CONTAINERS = (dict, list, set)
# Values that cannot change, and the state of Python's own machinery.
_NOT_ENTERED = (
    *(str, bytes, int, float, type(None), re.Pattern, types.CodeType, types.ModuleType, types.BuiltinFunctionType),
    *(types.FrameType, types.GeneratorType, types.MemberDescriptorType, types.GetSetDescriptorType, BaseException),
    *(io.IOBase, logging.Filterer, threading.Thread, weakref.ref, contextvars.ContextVar),
)
_FIXED = (tuple, frozenset, types.FunctionType, types.MethodType, property, classmethod, staticmethod, type)
_NOT_FOLLOWED = frozenset({"__builtins__", "__spec__", "__loader__", "__annotations__", "_abc_impl"})
_CACHED_FUNCTION = type(functools.cache(len))
_ABSENT = object()


class Node:
    __slots__ = ("is_namespace", "key", "keys", "parent", "thing", "values")

    def __init__(self, thing: Any, parent: "Node | None", key: Any) -> None:
        self.thing, self.parent, self.key = thing, parent, key
        # Whether its keys are the names of its parent's attributes.
        self.is_namespace = key == "__dict__" and type(thing) is dict
        self.keys, self.values = _state(thing)

    @property
    def has_attributes(self) -> bool:
        return self.is_namespace or (self.keys is not None and not isinstance(self.thing, dict))

    @property
    def owner(self) -> Any:
        return self.parent.thing if self.is_namespace and self.parent else self.thing

    def path(self) -> str:
        if self.parent is None:
            return str(self.key)
        if isinstance(self.thing, type):
            return f"{self.thing.__module__}.{self.thing.__qualname__}"
        if self.is_namespace:
            return self.parent.path()
        if self.parent.keys is None:
            return f"{self.parent.path()}[{self.key}]"
        return self.parent.path() + (f".{self.key}" if self.parent.has_attributes else findings.step(self.key))


class Change(NamedTuple):
    node: Node
    # None for a change to a container's items.
    attribute: str | None
    # Whether nothing that was there has gone or been replaced.
    only_adds: bool
    new: Any = None
    # For a dict whose keys are as they were: each value that was replaced, with its successor.
    replaced: tuple[tuple[Any, Any], ...] = ()

    def __str__(self) -> str:
        if self.attribute:
            return f"{self.node.path()}.{self.attribute} was {'set' if self.only_adds else 'changed'}"
        return f"{self.node.path()} {'gained items' if self.only_adds else 'was changed'}"

    def holders(self) -> Iterator[tuple[Any, str, int]]:
        """Each object on the path, the nearest first, with its attribute and how many steps below that this is."""
        node, depth = self.node, 0
        if self.attribute:
            yield node.owner, self.attribute, 0
        while node.parent:
            depth += 1
            if node.parent.has_attributes and not node.is_namespace:
                yield node.parent.owner, node.key, depth
            node = node.parent


def is_upstream(module_name: object) -> bool:
    return isinstance(module_name, str) and bool(_UPSTREAM.match(module_name))


def is_myelins(kind: type) -> bool:
    return str(kind.__module__).startswith("ansible_myelin")


@functools.cache
def _is_entered(kind: type, with_holders: bool) -> bool:
    if is_myelins(kind) and not issubclass(kind, _CONTAINERS):
        return with_holders and bool(_HOLDERS.match(kind.__module__))
    return not issubclass(kind, _NOT_ENTERED) and kind.__module__ != "typing"


@functools.cache
def _has_hidden_state(kind: type) -> bool:
    return any(map(pictures.is_native, kind.__mro__[:-1])) and kind is not types.SimpleNamespace


def _is_foreign(thing: Any, key: Any) -> bool:
    """Another library's class or globals, or the cache of one of Python's own functions."""
    kind = type(thing)
    if kind is dict:
        return thing is sys.modules or ("__builtins__" in thing and key != "__dict__")
    if kind is _CACHED_FUNCTION:
        return str(thing.__module__).partition(".")[0] in sys.stdlib_module_names
    return issubclass(kind, type) and not is_upstream(thing.__module__)


def _state(thing: Any) -> tuple[tuple[Any, ...] | None, tuple[Any, ...]]:
    """Its keys, if it has any, and what it refers to. No code of the object's own runs."""
    kind: Any = type(thing)
    if issubclass(kind, dict):
        items = dict.copy(thing) if kind is dict else dict(dict.items(thing))
        return tuple(items), tuple(items.values())
    for base in (list, tuple, set, frozenset):
        if issubclass(kind, base):
            return None, tuple(base.__iter__(thing))
    if kind is types.FunctionType:
        if str(thing.__globals__.get("__name__")).startswith("ansible_myelin"):
            return ("__dict__",), (thing.__dict__,)
        keys = ("__dict__", "__defaults__", "__kwdefaults__", "__closure__")
        return keys, (thing.__dict__, thing.__defaults__, thing.__kwdefaults__, thing.__closure__)
    if issubclass(kind, type):
        return ("__dict__",), tuple(gc.get_referents(type.__dict__["__dict__"].__get__(thing)))
    if issubclass(kind, types.ModuleType):
        return ("__dict__",), (vars(thing),)
    if _has_hidden_state(kind):
        # A native object makes its dict when that is first read.
        if kind.__dictoffset__:
            with contextlib.suppress(AttributeError):
                object.__getattribute__(thing, "__dict__")
        return None, tuple(gc.get_referents(thing))
    state = {"__class__": kind, **dict(pictures.filled_slots(thing))}
    if kind.__dictoffset__:
        state["__dict__"] = object.__getattribute__(thing, "__dict__")
    return tuple(state), tuple(state.values())


def _same(these: Any, those: Any) -> bool:
    return len(these) == len(those) and all(map(operator.is_, these, those))


def _update(node: Node) -> list[Change] | None:
    """None if it is as it was."""
    old_keys, old_values = node.keys, node.values
    keys, values = node.keys, node.values = _state(node.thing)
    if _same(values, old_values) and _same(keys or (), old_keys or ()):
        return None
    if keys is None or old_keys is None:
        if isinstance(node.thing, list):
            return [Change(node, None, _same(values[: len(old_values)], old_values))]
        before, after = set(map(id, old_values)), set(map(id, values))
        return [] if before == after else [Change(node, None, before <= after)]
    old, new = dict(zip(old_keys, old_values, strict=True)), dict(zip(keys, values, strict=True))
    changed = [key for key in old | new if not _equal(old.get(key, _ABSENT), new.get(key, _ABSENT))]
    if node.has_attributes:
        return [Change(node, str(key), old.get(key) is None, new.get(key)) for key in changed]
    if changed or keys != old_keys:
        only_adds = keys[: len(old_keys)] == old_keys and old.keys().isdisjoint(changed)
        replaced = tuple((old[key], new[key]) for key in changed) if keys == old_keys else ()
        return [Change(node, None, only_adds, replaced=replaced)]
    return []


def _equal(old: Any, new: Any) -> bool:
    return old is new or (type(old) is type(new) and type(old) in (str, bytes, int) and old == new)


class _Batch:
    def __init__(self, nodes: list[Node]) -> None:
        self.nodes = nodes
        self._others = [node.thing for node in nodes if not issubclass(type(node.thing), _CONTAINERS)]
        self._snapshot = _native.Snapshot([n.thing for n in nodes if issubclass(type(n.thing), _CONTAINERS)])
        self._referents = gc.get_referents(*self._others)

    def halves(self) -> list["_Batch"]:
        middle = len(self.nodes) // 2
        return [_Batch(nodes) for nodes in (self.nodes[:middle], self.nodes[middle:]) if nodes]

    def unchanged(self) -> bool:
        return self._snapshot.unchanged() and _same(gc.get_referents(*self._others), self._referents)


class Graph:
    def __init__(self, is_closed: Callable[[Any, str], bool]) -> None:
        """`is_closed` is given an object and the name of an attribute, and says whether to stay out of that."""
        self._is_closed = is_closed
        self._roots: dict[str, Any] = {}
        self._nodes: dict[int, Node] = {}
        self._batches: list[_Batch] = []
        self._modules: dict[str, Any] = {}
        self._size = 0
        self.with_holders = False

    def add(self, roots: dict[str, Any]) -> None:
        self._roots |= roots
        self._grow([self._add(thing, None, name) for name, thing in roots.items() if id(thing) not in self._nodes])

    def add_modules(self) -> None:
        known, self._modules = self._modules, sys.modules.copy()
        names = [name for name, module in self._modules.items() if known.get(name) is not module]
        self.add({name: self._modules[name] for name in sorted(filter(is_upstream, names))})

    def changes(self) -> list[Change]:
        """Since the last call."""
        found, changed = [], []
        batches: list[_Batch] = []
        for batch in self._batches:
            if batch.unchanged():
                batches.append(batch)
                continue
            # Halved, since what has changed once tends to change with every job.
            batches += batch.halves()
            for node in batch.nodes:
                if (changes := _update(node)) is not None:
                    found += changes
                    changed.append(node)
        self._batches = batches
        self._grow(changed, are_new=False)
        self.add_modules()
        return found

    def accept(self) -> None:
        """Take things as they are now."""
        self.changes()
        if len(self._nodes) > 1.5 * self._size:
            if self._size:
                self._walk_again()
            self._size = len(self._nodes)

    def _walk_again(self) -> None:
        self._nodes, self._batches = {}, []
        self.add(self._roots)

    def still_reachable(self, changes: list[Change]) -> list[Change]:
        """An object stays in the graph when the last reference to it goes. This is slow, if there are changes."""
        if all(self._is_attached(change.node) for change in changes):
            return changes
        self._walk_again()
        kept = [change for change in changes if id(change.node.thing) in self._nodes]
        return [change._replace(node=self._nodes[id(change.node.thing)]) for change in kept]

    def _is_attached(self, node: Node) -> bool:
        while node.parent and any(value is node.thing for value in node.parent.values):
            node = node.parent
        return node.parent is None

    def _add(self, thing: Any, parent: Node | None, key: Any) -> Node:
        node = self._nodes[id(thing)] = Node(thing, parent, key)
        return node

    def _grow(self, start: list[Node], *, are_new: bool = True) -> None:
        pending = collections.deque(start)
        new = list(start) if are_new else []
        while pending:
            node = pending.popleft()
            has_attributes = node.has_attributes
            for index, child in enumerate(node.values):
                if not _is_entered(type(child), self.with_holders) or id(child) in self._nodes:  # type: ignore[arg-type]
                    continue
                key: Any = node.keys[index] if node.keys else index
                if has_attributes and (key in _NOT_FOLLOWED or self._is_closed(node.owner, key)):
                    continue
                if _is_foreign(child, key):
                    continue
                new.append(added := self._add(child, node, key))
                pending.append(added)
        new = [node for node in new if not issubclass(type(node.thing), (*_FIXED, types.ModuleType))]
        self._batches += [_Batch(new[start : start + _BATCH]) for start in range(0, len(new), _BATCH)]
