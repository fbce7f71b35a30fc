"""Playbook objects and large values, read from the journal only when a job needs them."""

import io
import pickle
import threading
from collections.abc import Callable
from typing import Any

from ansible_myelin._ansible.protocol import references
from ansible_myelin._pool.journal import Journal, Place


class _Unpickler(pickle.Unpickler):
    references: dict[str, Callable[..., Any]]

    def find_class(self, module: str, name: str) -> Any:
        return self.references[name] if module == references.__name__ else super().find_class(module, name)


class ObjectReader:
    def __init__(self, journal: Journal, inherited: list[Any], inventory: Any) -> None:
        self._journal = journal
        shared: dict[int, Any] = {}
        self._references: dict[str, Callable[..., Any]] = {
            references.PlaybookObject.__name__: self.shell_of,
            references.StoredValue.__name__: self.value,
            references.SharedValue.__name__: shared.setdefault,
            references.InheritedObject.__name__: inherited.__getitem__,
            references.InventoryHost.__name__: inventory.get_host,
        }
        self._lock = threading.RLock()
        self._places: dict[int, tuple[type, Place]] = {}
        self._objects: dict[int, Any] = {}
        self._values: dict[Place, Any] = {}
        self._unfilled: dict[int, None] = {}
        self._is_filling = False
        # Things worked out from objects, which go when any object changes.
        self.derived: dict[Any, Any] = {}

    def note(self, number: int, kind: type, place: Place) -> None:
        with self._lock:
            self._places[number] = kind, place
            if number in self._objects:
                self._unfilled[number] = None
                self.derived = {}

    def objects(self, numbers: tuple[int, ...]) -> list[Any]:
        with self._lock:
            found = [self.shell_of(number, self._places[number][0]) for number in numbers]
            self._fill()
        return found

    def shell_of(self, number: int, kind: type) -> Any:
        """The object, perhaps still empty, which is what lets objects refer to each other."""
        if number not in self._objects:
            self._objects[number] = object.__new__(kind)
            self._unfilled[number] = None
        return self._objects[number]

    def load(self, place: Place) -> Any:
        with self._lock:
            value = self._unpickle(place)
            self._fill()
        return value

    def value(self, place: Place) -> Any:
        """As `load`, for a value that many jobs share."""
        with self._lock:
            if place not in self._values:
                self._values[place] = self.load(place)
            return self._values[place]

    def _unpickle(self, place: Place) -> Any:
        unpickler = _Unpickler(io.BytesIO(self._journal.fetch(place)))
        unpickler.references = self._references
        return unpickler.load()

    def _fill(self) -> None:
        # Filling one object loads its values, which would otherwise fill the next, ever deeper in the stack.
        if self._is_filling:
            return
        self._is_filling = True
        try:
            while self._unfilled:
                number, _ = self._unfilled.popitem()
                # Replaced, not changed, so that the copies that running jobs hold stay as they are.
                self._objects[number].__dict__ = self._unpickle(self._places[number][1])
        finally:
            self._is_filling = False
