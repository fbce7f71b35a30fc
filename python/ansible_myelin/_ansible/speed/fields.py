"""Copying, validating and serialising a task's fifty keywords in bulk, when nearly all are plain values.

Upstream's own methods still run, over the few keywords that need them. Nothing is cached but each class's layout.
"""

import copy
import functools
import importlib
from collections.abc import Callable
from typing import Any

from ansible.playbook import base
from ansible.playbook.attribute import FieldAttribute
from ansible.playbook.base import FieldAttributeBase
from ansible.playbook.block import Block

from ansible_myelin._ansible.installation import Installation
from ansible_myelin._ansible.speed.base import Optimisation
from ansible_myelin._patching import Function, around, replaces

_BASE = "ansible.playbook.base:FieldAttributeBase."
_ATTRIBUTE = "ansible.playbook.attribute:"
_DIRECTLY = "A keyword with nothing left to inherit is just what the object holds"
_UNSET = getattr(base, "Sentinel", None)
_ATOMS = frozenset({type(None), bool, int, float, str, type})
_TYPE_FOR = {"bool": bool, "int": int, "float": float}


class _Some(dict[str, Any]):
    """The keywords to iterate over. Any other can still be looked up."""

    __slots__ = ("every",)
    every: dict[str, Any]

    def __missing__(self, name: str) -> Any:
        return self.every[name]


class _Layout:
    def __init__(self, kind: Any) -> None:
        self.every: dict[str, Any] = kind.fattributes
        # Each keyword, and where an object keeps its value.
        self.slots = {name: f"_{field.name}" for name, field in self.every.items()}
        self.stored = frozenset(f"_{name}" for name in self.every)
        self.plain = {name: self.slots[name] for name, field in self.every.items() if field.isa != "class"}
        self.settable = {name: slot for name, slot in self.plain.items() if not self.every[name].alias}
        self.is_custom = any(name.startswith("_get_attr_") for name in dir(kind))
        self.inherits = hasattr(kind, "_get_parent_attribute")
        self.checks = [
            (name, self.slots[name], field, field.isa, hasattr(kind, f"_post_validate_{name}") and name != "name")
            for name, field in self.every.items()
            if not issubclass(kind, Block) or field.always_post_validate or field.static or field.required
        ]

    def only(self, names: list[str]) -> _Some:
        some = _Some({name: self.every[name] for name in names})
        some.every = self.every
        return some


_layout: Callable[[type], _Layout] = functools.cache(_Layout)


def _view(original: Any, fields: dict[str, Any]) -> Any:
    """A twin that upstream's methods see only `fields` of. The original may be shared, and is left alone."""
    twin = object.__new__(type(original))
    twin.__dict__ = {**original.__dict__, "fattributes": fields}
    return twin


def _is_literal(value: Any) -> bool:
    return isinstance(value, str) and "{" not in value and not value.startswith(("#jinja2", "__omit_"))


def _unsettled(thing: Any, layout: _Layout) -> list[str]:
    """The keywords that validation could change or reject."""
    state = thing.__dict__
    inherits = layout.inherits and not (state.get("_squashed") or state.get("_finalized"))
    names = []
    for name, slot, field, isa, has_own_rule in layout.checks:
        value = state.get(slot, _UNSET)
        if inherits and isinstance(field, FieldAttribute) and (value is _UNSET or field.extend):
            names.append(name)
            continue
        if value is _UNSET:
            value = field.default
        if value is None:
            settled = not field.required
        elif field.static:
            # It is never rendered. Upstream only warns if it looks as if it should be.
            settled = name == "vars" or all(map(_is_literal, value if isinstance(value, list) else [value]))
        elif has_own_rule:
            settled = False
        elif isa == "string":
            settled = _is_literal(value)
        else:
            settled = type(value) is _TYPE_FOR.get(isa) or (isa == "list" and type(value) is list and not value)
        if not settled:
            names.append(name)
    return names


class Fields(Optimisation):
    name = "fields"
    uses = ("ansible.playbook.base:Sentinel", _BASE + "_fattributes")
    relies_on = (
        *(_BASE + name for name in ("_fattributes", "copy", "post_validate", "post_validate_attribute")),
        *(_BASE + name for name in ("get_validated_value", "dump_attrs", "from_attrs")),
        *(_ATTRIBUTE + name for name in ("Attribute.__get__", "Attribute.__set__", "FieldAttribute.__get__")),
    )

    def __init__(self, installation: Installation) -> None:
        super().__init__(installation)
        # Classes that exist at the install get the quickest paths, so load those that strategies use.
        for module in ("handler_task_include", "play_context", "role_include"):
            importlib.import_module(f"ansible.playbook.{module}")
        self._computed = vars(FieldAttributeBase)["fattributes"]
        # For each of those classes: whether its objects never inherit, and where they keep each keyword.
        self._direct_slots: dict[type, tuple[bool, dict[str, str]]] = {}

    @replaces(
        _BASE + "fattributes", "It would be worked out at each of its hundreds of uses in a job", in_subclasses=True
    )
    def pinned_keywords(self, kind: Any) -> Any:
        if not (layout := _layout(kind)).is_custom:
            self._direct_slots[kind] = not layout.inherits, layout.slots
        return layout.every

    @replaces(_BASE + "__init_subclass__", "A later class must not inherit its parent's pinned keywords")
    def unpinned_keywords(self, _: object) -> Any:
        def compute_for_new_class(kind: Any, /, **_: Any) -> None:
            kind.fattributes = self._computed

        return classmethod(compute_for_new_class)

    @around(_BASE + "copy", "Plain keywords are handled in bulk")
    def copy_in_bulk(self, upstream: Function, original: Any) -> Any:
        twin = upstream(_view(original, {}))
        stored, state = _layout(type(original)).stored, twin.__dict__
        for slot in stored.intersection(state):
            state[slot] = _UNSET
        for slot, value in original.__dict__.items():
            if slot in stored:
                kind = type(value)
                if kind in _ATOMS or isinstance(value, str):
                    state[slot] = value
                else:
                    state[slot] = value.copy() if kind is list or kind is dict else copy.copy(value)
        return twin

    @around(_BASE + "post_validate(templar)", "Only keywords that could change are validated")
    def validate_unsettled(self, upstream: Function, thing: Any, templar: Any) -> None:
        layout = _layout(type(thing))
        if layout.is_custom or "fattributes" in thing.__dict__:
            upstream(thing, templar)
            return
        self.hits += 1
        thing.fattributes = layout.only(_unsettled(thing, layout))
        try:
            upstream(thing, templar)
        finally:
            del thing.fattributes

    @around(_BASE + "dump_attrs", "Plain keywords are handled in bulk")
    def dump_in_bulk(self, upstream: Function, thing: Any) -> Any:
        layout, state = _layout(type(thing)), thing.__dict__
        if layout.is_custom or not (state.get("_squashed") or state.get("_finalized")):
            return upstream(thing)
        values = {name: state.get(slot, _UNSET) for name, slot in layout.slots.items()}
        rest = [name for name, value in values.items() if value is _UNSET or name not in layout.plain]
        thing.fattributes = layout.only(rest)
        try:
            values.update(upstream(thing))
        finally:
            del thing.fattributes
        return values

    @around(_BASE + "from_attrs(attrs)", "Plain keywords are handled in bulk")
    def load_in_bulk(self, upstream: Function, thing: Any, attrs: dict[str, Any]) -> None:
        settable = _layout(type(thing)).settable
        thing.__dict__.update({settable[name]: value for name, value in attrs.items() if name in settable})
        upstream(thing, {name: value for name, value in attrs.items() if name not in settable})

    @replaces(_ATTRIBUTE + "Attribute.__get__", _DIRECTLY)
    @replaces(_ATTRIBUTE + "FieldAttribute.__get__", _DIRECTLY)
    def read_directly(self, upstream: Function) -> Function:
        direct_slots = self._direct_slots

        def read(field: Any, thing: Any, kind: Any = None) -> Any:
            if thing is not None and (direct := direct_slots.get(kind)) is not None:
                state = thing.__dict__
                if direct[0] or type(field) is not FieldAttribute or state.get("_squashed"):
                    value = state.get(direct[1][field.name], _UNSET)
                    if value is not _UNSET:
                        return value
                    if not callable(field.default):
                        return field.default
            return upstream(field, thing, kind)

        return read
