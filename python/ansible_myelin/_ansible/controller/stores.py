"""Noticing that an unvetted callback or strategy has written into VariableManager's stores without its setters."""

import operator
from typing import Any

from ansible_myelin import _native
from ansible_myelin._ansible.common.snapshots import Snapshots
from ansible_myelin._ansible.compat import features
from ansible_myelin._ansible.protocol import updates


class _Store:
    """A snapshot for each host, so that one host's change costs only that host's size."""

    def __init__(self, live: dict[str, Any]) -> None:
        self._live = live
        self._values = dict(live)
        self._snapshots = {key: _native.Snapshot(value) for key, value in live.items()}

    def accept(self, key: str) -> None:
        if key in self._live:
            self._values[key], self._snapshots[key] = self._live[key], _native.Snapshot(self._live[key])
        elif key in self._values:
            del self._values[key], self._snapshots[key]

    def has_unchanged(self, key: str) -> bool:
        if key not in self._values:
            return key not in self._live
        return self._live.get(key) is self._values[key] and self._snapshots[key].unchanged()

    def unchanged(self) -> bool:
        return (
            len(self._live) == len(self._values)
            and all(map(operator.is_, map(self._live.get, self._values), self._values.values()))
            and all(map(_native.Snapshot.unchanged, self._snapshots.values()))
        )


class Stores:
    """It records nothing while the controller runs only vetted code."""

    def __init__(self, manager: Any, snapshots: Snapshots) -> None:
        self._cache = manager._fact_cache
        self._stores: dict[str, _Store] = {}
        if snapshots.is_thorough:
            self._stores = {name: _Store(getattr(manager, name)) for name in (updates.SET_FACTS, updates.INCLUDED_VARS)}
            self._stores[updates.FACTS] = _Store(features.facts_in_memory(self._cache))

    def _key(self, store: str, host_name: str) -> str:
        return features.key_of_facts(self._cache, host_name) if store == updates.FACTS else host_name

    def accept(self, store: str, host_name: str) -> None:
        """Workers will be sent what has just changed."""
        if self._stores:
            self._stores[store].accept(self._key(store, host_name))

    def has_unchanged(self, store: str, host_name: str) -> bool:
        return not self._stores or self._stores[store].has_unchanged(self._key(store, host_name))

    def unchanged(self) -> bool:
        return all(map(_Store.unchanged, self._stores.values()))
