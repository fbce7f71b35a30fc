"""Grouping the hosts of a looped include by hash. Ansible compares each item with all the others.

Upstream still works out each file, and its own equality still has the last word. Nothing is cached.
"""

import functools
from collections.abc import Hashable
from types import FunctionType
from typing import Any

from ansible.playbook.included_file import IncludedFile

from ansible_myelin._ansible.speed.base import Optimisation
from ansible_myelin._patching import Process, replaces

_INCLUDED = "ansible.playbook.included_file:IncludedFile."


class _Ledger:
    """Stands in for the class and for each of its objects, so upstream's search finds a match at once."""

    def __init__(self) -> None:
        self.files: list[Any] = []
        self.hosts: list[Any] = []
        self._results: list[Any] = []

    def __call__(self, *args: Any, **kwargs: Any) -> "_Ledger":
        self.files.append(IncludedFile(*args, **kwargs))
        return self

    def add_host(self, host: Any) -> None:
        self.hosts.append(host)


def _fingerprint(value: Any) -> Hashable:
    """Equal for equal values. Raises TypeError for a value that could equal one of another kind."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, dict):
        return frozenset((key, _fingerprint(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(_fingerprint, value))
    raise TypeError


def _keys(files: list[Any]) -> list[Hashable]:
    try:
        # `ansible_loop` holds every item.
        return [_fingerprint({**file._vars, "ansible_loop": None}) for file in files]
    except TypeError:
        return [None] * len(files)


def _merge(ledger: _Ledger) -> list[Any]:
    """Each host joins the first equal file that does not have it yet: an item may come twice."""
    merged = []
    alike: dict[Hashable, list[Any]] = {}
    for key, file, host, result in zip(_keys(ledger.files), ledger.files, ledger.hosts, ledger._results, strict=True):
        rivals = alike.setdefault(key, [])
        chosen = next((rival for rival in rivals if rival == file and host not in rival._hosts), file)
        if chosen is file:
            rivals.append(file)
            merged.append(file)
        chosen.add_host(host)
        chosen._results.append(result)
    return merged


class Includes(Optimisation):
    name = "includes"
    processes = Process.CONTROLLER
    relies_on = tuple(_INCLUDED + name for name in ("process_include_results", "__init__", "__eq__", "add_host"))

    @replaces(_INCLUDED + "process_include_results(results)", "The hosts of a looped include are grouped by hash")
    def grouped_by_hash(self, upstream: Any) -> Any:
        @functools.wraps(upstream)
        def process(results: Any, *args: Any, **kwargs: Any) -> Any:
            if not results:
                return upstream(results, *args, **kwargs)
            ledger = _Ledger()
            # The same code with globals of its own, so that nothing else ever sees the ledger.
            names = upstream.__globals__ | {"IncludedFile": ledger}
            recording = FunctionType(upstream.__code__, names, None, upstream.__defaults__, upstream.__closure__)
            found = recording(results, *args, **kwargs)
            self.hits += len(ledger.files)
            return _merge(ledger) if ledger.files else found

        return staticmethod(process)
