"""A worker's view of each host's facts and variables: what it inherited, plus the deltas that its job may see."""

import bisect
import collections
import copy
from collections.abc import Iterator, MutableMapping
from typing import Any

from ansible_myelin._ansible.compat import features
from ansible_myelin._ansible.worker.objects import ObjectReader
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.journal import Place
from ansible_myelin._pool.reasons import Reason

_Values = dict[str, Any]


class _History:
    """One host's deltas in one store. They are read from the journal only when a job looks at the host."""

    def __init__(self) -> None:
        self.positions: list[int] = []
        self.deltas: list[tuple[tuple[str, ...], Place]] = []
        # How many deltas the values include, and the values.
        self.latest: tuple[int, _Values | None] = (0, None)

    def visible(self) -> int:
        scope = scopes.current()
        return bisect.bisect_left(self.positions, scope.position) if scope else len(self.positions)


class _View:
    def __init__(self, store: Any, reader: ObjectReader) -> None:
        self._store = store
        self._reader = reader
        self._histories: dict[str, _History] = {}

    def note(self, position: int, host_name: str, names: tuple[str, ...], place: Place) -> None:
        history = self._histories.get(host_name) or self._histories.setdefault(host_name, _History())
        history.deltas.append((names, place))
        history.positions.append(position)

    def _current(self, host_name: str) -> _Values | None:
        history = self._histories.get(host_name)
        count = history.visible() if history else 0
        if history is None or not count:
            return self._inherited(host_name)
        done, values = history.latest
        if done != count:
            if not 0 < done < count:
                done, values = 0, None
            values = self._apply(host_name, values, history.deltas[done:count])
            history.latest = max(history.latest, (count, values), key=lambda state: state[0])
        return values

    def _inherited(self, host_name: str) -> _Values | None:
        raise NotImplementedError

    def _apply(self, host_name: str, values: _Values | None, deltas: list[Any]) -> _Values | None:
        raise NotImplementedError


class VariablesView(_View, MutableMapping[str, _Values]):
    """Each delta holds some of a host's variables."""

    def _inherited(self, host_name: str) -> _Values | None:
        values: _Values | None = self._store.get(host_name)
        return values

    def _apply(self, host_name: str, values: _Values | None, deltas: list[Any]) -> _Values:
        merged = dict(values or self._inherited(host_name) or {})
        last = {name: place for names, place in deltas for name in names}
        loaded = {place: self._reader.load(place) for place in set(last.values())}
        # The names as they were stored, with the tags that say where each was written.
        keys = {place: {name: name for name in values} for place, values in loaded.items()}
        merged.update({keys[place][name]: loaded[place][name] for name, place in last.items()})
        return merged

    def get(self, key: str, default: Any = None) -> Any:
        values = self._current(key)
        return default if values is None else values

    def __reduce__(self) -> tuple[Any, ...]:
        """Some releases pickle and copy the variable manager along with `hostvars`."""
        return collections.defaultdict, (dict,), None, None, ((name, self.get(name)) for name in self)

    # Only a plugin that reaches into the manager gets to what follows, and its worker retires.

    def __getitem__(self, key: str) -> _Values:
        scopes.required().taint(Reason.SHARED_VALUE_CHANGED)
        values = self._current(key)
        return self._store[key] if values is None else values

    def __setitem__(self, key: str, value: _Values) -> None:
        self._histories.pop(key, None)
        self._store[key] = value

    def __delitem__(self, key: str) -> None:
        self[key] = {}
        del self._store[key]

    def __contains__(self, key: object) -> bool:
        return self._current(str(key)) is not None

    def __iter__(self) -> Iterator[str]:
        return iter({**self._store, **self._histories})

    def __len__(self) -> int:
        return len({**self._store, **self._histories})


class FactsView(_View):
    """Each delta holds all of a host's facts. Deltas never reach the cache plugin, which would write them out."""

    def _inherited(self, host_name: str) -> _Values | None:
        return features.read_facts(self._store, host_name)

    def _apply(self, host_name: str, values: _Values | None, deltas: list[Any]) -> _Values | None:
        facts: _Values | None = self._reader.load(deltas[-1][1])
        return facts

    def get(self, key: str, *default: Any) -> Any:
        facts = self._current(key)
        if facts is not None:
            return facts
        if default or not features.HAS_DATA_TAGS:
            return default[0] if default else None
        raise KeyError(key)

    def __getitem__(self, key: str) -> _Values:
        if (facts := self._current(key)) is None:
            raise KeyError(key)
        return facts

    def contains(self, key: str) -> bool:
        return self._current(key) is not None

    __contains__ = contains

    def set(self, key: str, value: _Values) -> None:
        self._histories.pop(key, None)
        (self._store.set if features.HAS_DATA_TAGS else self._store.__setitem__)(key, value)

    __setitem__ = set

    def __reduce__(self) -> tuple[Any, ...]:
        """As the cache that it covers, with the deltas in that one's memory."""
        store = copy.copy(self._store)
        plugin = store._plugin = copy.copy(store._plugin)
        plugin._cache = plugin._cache | {name: self._current(name) for name in self._histories}
        plugin._cache = {name: facts for name, facts in plugin._cache.items() if facts is not None}
        return object.__new__, (type(store),), vars(store)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)
