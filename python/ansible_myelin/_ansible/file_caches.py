"""Upstream's memory of files, in a worker: the controller's entries last, and a job's own end with it.

Which process read a file first decides whether a later change to it is seen, so this affects results.
"""

import sys
from typing import Any

from ansible_myelin._ansible.parcels import Unpacker
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.journal import Place

PARSED_FILES = "_FILE_CACHE"
FOUND = "FOUND"
MISSING = "NAK"


def locate(loader: Any) -> dict[str, Any]:
    """The object that holds each cache, by the cache's name."""
    holders = {PARSED_FILES: loader}
    if (plugin := sys.modules.get("ansible.plugins.vars.host_group_vars")) and hasattr(plugin, MISSING):
        holders.update({FOUND: plugin, MISSING: plugin})
    return holders


class Overlay:
    """Serves as the dict or the set that it covers."""

    def __init__(self, inherited: Any, unpacker: Unpacker) -> None:
        self._shared = dict.fromkeys(inherited) if isinstance(inherited, set) else inherited
        self._unread: dict[str, Place] = {}
        self._unpacker = unpacker
        self._kind = type(inherited)

    def __reduce__(self) -> tuple[Any, ...]:
        """A vault value leads to its password's loader, and so brings the cache into copies and results."""
        keys = {**self._shared, **self._unread, **self._own()}
        return (set, (list(keys),)) if self._kind is set else (dict, (), None, None, ((key, self[key]) for key in keys))

    def note(self, key: str, place: Place | None) -> None:
        if place is None:
            self._shared[key] = None
        else:
            self._unread[key] = place

    def _own(self) -> dict[str, Any]:
        scope = scopes.current()
        own: dict[str, Any] = scope.own.setdefault(self, {}) if scope else {}
        return own

    def __contains__(self, key: str) -> bool:
        return key in self._shared or key in self._unread or key in self._own()

    def __getitem__(self, key: str) -> Any:
        own = self._own()
        if key in own:
            return own[key]
        return self._unpacker.value(self._unread[key]) if key in self._unread else self._shared[key]

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def __setitem__(self, key: str, value: Any) -> None:
        self._own()[key] = value

    def add(self, key: str) -> None:
        self[key] = None
