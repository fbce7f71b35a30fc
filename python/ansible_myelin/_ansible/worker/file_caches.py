"""Ansible's caches of files, in a worker: the controller's entries last, and a job's own end with it.

Which process read a file first decides whether a later change to it is seen, so this affects results.
"""

from collections.abc import Iterator, MutableMapping
from typing import Any

from ansible_myelin._ansible.common import events
from ansible_myelin._ansible.worker.objects import ObjectReader
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.journal import Place

_REMOVED = object()


class Overlay(MutableMapping[str, Any]):
    """Serves as the dict or the set that it covers."""

    def __init__(self, inherited: Any, reader: ObjectReader) -> None:
        self._shared = dict.fromkeys(inherited) if isinstance(inherited, set) else inherited
        self._unread: dict[str, Place] = {}
        self._reader = reader
        self._kind = type(inherited)

    def __reduce__(self) -> tuple[Any, ...]:
        """A vault value leads to its password's loader, and so brings the cache into copies and results."""
        return (set, (list(self),)) if self._kind is set else (dict, (), None, None, iter(self.items()))

    def note(self, key: str, place: Place | None) -> None:
        if key in self._shared or key in self._unread:
            events.file_cache_changed(None)
        if place is None:
            self._shared[key] = None
        else:
            self._unread[key] = place

    def _own(self) -> dict[Any, Any]:
        scope = scopes.current()
        own: dict[str, Any] = scope.own.setdefault(id(self), {}) if scope else {}
        return own

    def __contains__(self, key: object) -> bool:
        own = self._own()
        return own[key] is not _REMOVED if key in own else key in self._shared or key in self._unread

    def __getitem__(self, key: str) -> Any:
        own = self._own()
        if key not in own:
            return self._reader.value(self._unread[key]) if key in self._unread else self._shared[key]
        if own[key] is _REMOVED:
            raise KeyError(key)
        return own[key]

    def __setitem__(self, key: str, value: Any) -> None:
        self._own()[key] = value
        events.file_cache_changed(scopes.current())

    def __delitem__(self, key: str) -> None:
        if key not in self:
            raise KeyError(key)
        self[key] = _REMOVED

    def __iter__(self) -> Iterator[str]:
        return filter(self.__contains__, {**self._shared, **self._unread, **self._own()})

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def add(self, key: str) -> None:
        self[key] = None
