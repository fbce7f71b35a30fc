"""Cheaper data tags: putting one on every variable of every job, and pickling them.

A tagged copy is stale when it no longer equals its original.
"""

import functools
from multiprocessing.reduction import ForkingPickler
from typing import Any

from ansible.vars import manager

from ansible_myelin._ansible.speed.events import hits

SEAMS = ("ansible._internal._datatag._tags:Origin", "ansible._internal._datatag._tags:TrustedAsTemplate")

_MOST_ITEMS = 500_000
_COST_OF_ENTRY = 20


class _RememberingTag:
    def __init__(self, tag: Any) -> None:
        self._tag = tag
        self._copies: dict[int, tuple[Any, Any]] = {}
        self._size = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tag, name)

    def tag(self, value: Any) -> Any:
        if value is None or value is True or value is False:
            return value
        known = self._copies.get(id(value))
        if known and (known[1] is value or known[1] == value):
            hits["tags"] += 1
            return known[1]
        tagged = self._tag.tag(value)
        is_container = isinstance(value, dict | list)
        # An empty one is about to be filled, and `vars` holds itself.
        if isinstance(value, str | int) or (is_container and value and "vars" not in value):
            if self._size > _MOST_ITEMS:
                self._copies, self._size = {}, 0
            self._copies[id(value)] = value, tagged
            self._size += _COST_OF_ENTRY + (len(value) if is_container else 0)
        return tagged


@functools.lru_cache(maxsize=4096)
def _origin(path: str | None, description: str | None, line: int | None, column: int | None) -> Any:
    from ansible._internal._datatag._tags import Origin

    return Origin(path=path, description=description, line_num=line, col_num=column)


def install() -> None:
    import dataclasses

    from ansible._internal._datatag._tags import Origin

    if hasattr(manager, "_DEPRECATE_VARS"):
        manager._DEPRECATE_VARS = _RememberingTag(manager._DEPRECATE_VARS)
    if [field.name for field in dataclasses.fields(Origin)] == ["path", "description", "line_num", "col_num"]:
        ForkingPickler.register(Origin, lambda tag: (_origin, (tag.path, tag.description, tag.line_num, tag.col_num)))
