"""Noticing that a job has changed, in place, a value that later jobs would be given too."""

import collections
import datetime
import pickle
from typing import Any

from ansible_myelin import _native
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.jobs import Lane
from ansible_myelin._pool.reasons import Reason
from ansible_myelin._pool.scope import Scope

NOTHING: frozenset[str] = frozenset()

# Types that never change, or whose items are all that they hold. Ansible's own are added as they are met.
_LISTED = (
    *(tuple, set, frozenset, bytes, range, type, collections.defaultdict),
    *(datetime.date, datetime.datetime, datetime.time, datetime.timedelta),
)


def is_ansibles(kind: type) -> bool:
    """Users' plugins are imported under `ansible.plugins` too."""
    return kind.__module__.startswith("ansible.") and not kind.__module__.startswith("ansible.plugins.")


def _pickled(thing: Any) -> bytes | None:
    try:
        return pickle.dumps(thing, 5)
    except (pickle.PicklingError, TypeError, AttributeError, ValueError, RecursionError):
        return None


class Watcher:
    """One for each worker."""

    def __init__(self) -> None:
        self.snapshots = _native.SnapshotCache()
        self.listed: set[type] = set(_LISTED)


class Watch:
    """One for each job. Objects of other types than the listed ones are compared by their pickles."""

    def __init__(self, watcher: Watcher, scope: Scope) -> None:
        self._listed = watcher.listed
        self._scope = scope
        self._containers = _native.Watch(watcher.snapshots, watcher.listed)
        self._others: dict[int, tuple[Any, bytes | None]] = {}
        scope.own[Watch] = self

    def add(self, values: dict[str, Any], skip: frozenset[str] = NOTHING) -> None:
        if others := self._containers.add_values(values, skip):
            self._add_others(others)

    def deepen(self) -> None:
        """Code is about to run that could reach into the depths of a large value, which Ansible's own never does."""
        self._add_others(self._containers.deepen())

    def _add_others(self, objects: list[Any]) -> None:
        for thing in objects:
            if is_ansibles(type(thing)):
                self._listed.add(type(thing))
            elif id(thing) not in self._others:
                if self._scope.lane is Lane.THREAD:
                    self._scope.hand_back(Lane.PERSISTENT)
                self._others[id(thing)] = thing, _pickled(thing)

    def covers(self, container: object) -> bool:
        return self._containers.covers(container)

    def finish(self) -> None:
        if not self._containers.unchanged() or any(
            before is None or before != _pickled(thing) for thing, before in self._others.values()
        ):
            self._scope.taint(Reason.SHARED_VALUE_CHANGED)


def current() -> Watch | None:
    scope = scopes.current()
    return scope.own.get(Watch) if scope else None
