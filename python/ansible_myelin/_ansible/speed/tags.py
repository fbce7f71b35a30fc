"""Cheaper data tags: putting one on every variable of every job, and pickling them.

A tagged copy is stale when it no longer equals its original.
"""

import dataclasses
import functools
import operator
from multiprocessing.reduction import ForkingPickler
from typing import Any

from ansible.vars import manager

from ansible_myelin._ansible.speed.events import hits

SEAMS = (
    "ansible._internal._datatag._tags:Origin",
    "ansible.module_utils._internal._datatag._tags:Deprecated",
    "ansible.module_utils._internal._datatag:AnsibleTaggedObject._instance_factory(value, tags_mapping)",
)

_MOST_ITEMS = 500_000
_COST_OF_ENTRY = 20


class _QuickTag:
    """Every untagged value of one type gets the same table of tags, so the first one's is used again."""

    def __init__(self, tag: Any) -> None:
        self._tag = tag
        self._examples: dict[type, tuple[Any, Any]] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tag, name)

    def tag(self, value: Any) -> Any:
        if example := self._examples.get(type(value)):
            return example[0](value, example[1])
        tagged = self._tag.tag(value)
        if type(value) in (str, int, list, dict):
            self._examples[type(value)] = type(tagged)._instance_factory, tagged._ansible_tags_mapping
        return tagged


class _RememberingTag(_QuickTag):
    def __init__(self, tag: Any) -> None:
        super().__init__(tag)
        self._copies: dict[int, tuple[Any, Any]] = {}
        self._size = 0

    def tag(self, value: Any) -> Any:
        known = self._copies.get(id(value))
        if known and (known[1] is value or known[1] == value):
            hits["tags"] += 1
            return known[1]
        tagged = super().tag(value)
        is_container = isinstance(value, dict | list)
        # An empty dict is about to be filled, and `vars` holds itself.
        is_changing = isinstance(value, dict) and (not value or "playbook_dir" in value)
        if value is None or isinstance(value, str | int) or (is_container and not is_changing):
            if self._size > _MOST_ITEMS:
                self._copies, self._size = {}, 0
            self._copies[id(value)] = value, tagged
            self._size += _COST_OF_ENTRY + (len(value) if is_container else 0)
        return tagged


@functools.lru_cache(maxsize=4096)
def _rebuild(kind: type, *values: Any) -> Any:
    """Tags never change, so equal ones can be one object."""
    return kind(**{field.name: value for field, value in zip(dataclasses.fields(kind), values, strict=True)})


def _pickle_by_fields(kind: type) -> None:
    names = [field.name for field in dataclasses.fields(kind)]
    values_of = operator.attrgetter("__class__", *names) if names else lambda _: (kind,)
    ForkingPickler.register(kind, lambda tag: (_rebuild, values_of(tag)))


def install() -> None:
    from ansible._internal._datatag._tags import Origin, TrustedAsTemplate
    from ansible.module_utils._internal._datatag._tags import Deprecated

    for name, kind in (("_DEPRECATE_VARS", _RememberingTag), ("_DEPRECATE_TOP_LEVEL_FACT_TAG", _QuickTag)):
        if hasattr(manager, name):
            setattr(manager, name, kind(getattr(manager, name)))
    for tag in (Origin, TrustedAsTemplate, Deprecated):
        _pickle_by_fields(tag)
