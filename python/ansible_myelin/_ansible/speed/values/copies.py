"""Copying a rendered value into the cache and out of it, so that no job can change it for another."""

import datetime
from typing import Any

from ansible_myelin._ansible.compat import value_types

# Not dates: each rendering may make its own, and `to_yaml` writes an alias for one that it meets twice.
_LEAVES = frozenset(kind for kind in value_types.OBJECTS + value_types.SCALARS if not issubclass(kind, datetime.date))
_LAZY = frozenset(value_types.LAZY)
_TAGGED = _LAZY | {value_types.TAGGED.get(dict), value_types.TAGGED.get(list)}
_BYTES_FOR_ITEM = 80


class UnfitError(Exception):
    """The value holds an unlisted type, or is too large."""


class Copy:
    """A lazy container of the engine `source` becomes one of `target`, with the same items still to be rendered."""

    def __init__(self, source: object, target: object, most_bytes: float) -> None:
        self._source, self._target, self._most_bytes = source, target, most_bytes
        self._twins: dict[int, Any] = {}
        self.size = 0

    def __call__(self, value: Any) -> Any:
        kind = type(value)
        self.size += _BYTES_FOR_ITEM + (len(value) if isinstance(value, (str, bytes)) else 0)
        if self.size > self._most_bytes:
            raise UnfitError
        if kind in _LEAVES:
            return value
        if kind is value_types.UNREAD:
            return value if (item := self(value.value)) is value.value else kind(item)
        if id(value) not in self._twins:
            self._twins[id(value)] = None
            self._twins[id(value)] = self._container(value, kind)
        if (twin := self._twins[id(value)]) is None:
            # It holds itself.
            raise UnfitError
        return twin

    def _container(self, value: Any, kind: Any) -> Any:
        if kind is list or kind is tuple:
            return kind(map(self, value))
        if kind is not dict and kind not in _TAGGED:
            raise UnfitError
        if isinstance(value, dict):
            twin: Any = dict.__new__(kind)
            dict.update(twin, zip(map(self, dict.keys(value)), map(self, dict.values(value)), strict=True))
        else:
            twin = list.__new__(kind)
            list.extend(twin, map(self, list.__iter__(value)))
        if (tags := getattr(value, "_ansible_tags_mapping", None)) is not None:
            twin._ansible_tags_mapping = tags
        if kind in _LAZY:
            if getattr(value, "_templar") is not self._source:  # noqa: B009
                raise UnfitError
            twin._templar, twin._lazy_options = self._target, getattr(value, "_lazy_options")  # noqa: B009
        return twin


def is_leaf(value: object) -> bool:
    return type(value) in _LEAVES
