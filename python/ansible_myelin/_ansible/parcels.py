"""Playbook objects and large values, sent to workers once and then named by number.

A parcel is sent again whenever its contents differ from what was sent, whoever changed them.
"""

import copy
import io
import pickle
import threading
from types import FunctionType
from typing import Any

from ansible.errors import AnsibleError
from ansible.inventory.host import Host
from ansible.playbook.base import FieldAttributeBase
from ansible.playbook.task import Task

from ansible_myelin import _native
from ansible_myelin._ansible import shared_values, snapshots
from ansible_myelin._pool.journal import Journal, Place

OBJECT = "object"

# The controller's book-keeping, and lists of other tasks, which no vetted job reads. Workers get them empty.
_LEFT_OUT: dict[str, type] = {
    **dict.fromkeys(("_block", "_rescue", "_always", "_tasks", "_pre_tasks", "_post_tasks", "_handlers"), list),
    **dict.fromkeys(("_task_blocks", "_handler_blocks", "notified_hosts"), list),
    **dict.fromkeys(("role_cache", "_had_task_run", "_completed"), dict),
    **dict.fromkeys(("_compiled_handler_blocks", "_hash"), type(None)),
}
# Often large, and seldom changed along with their owner.
_SEPARATE = ("_vars", "_default_vars", "_role_vars")
_OPAQUE = frozenset({*_LEFT_OUT, *_SEPARATE})
_OPAQUE_WITH_SOURCE = _OPAQUE | {"_ds"}
# Beside Ansible's own, the modules whose objects come out of a pickle as they went in, and which every worker has.
_PICKLED_FAITHFULLY = frozenset(
    {"builtins", "collections", "copyreg", "datetime", "decimal", "ipaddress", "markupsafe", "pathlib", "uuid"}
)


class UnpicklableError(Exception):
    """A fork needs no pickle."""


def host_named(inventory: Any, name: str) -> Any:
    """As `get_host`, which would make the implicit localhost."""
    data = inventory._inventory
    return data.hosts.get(name) or (data.localhost if data.localhost and data.localhost.name == name else None)


def _is_ours_or_ansibles(kind: Any) -> bool:
    return shared_values.is_ansibles(kind) or kind.__module__ == __name__


class _Parcel:
    def __init__(self, number: int, original: Any) -> None:
        self.number = number
        self.original = original
        self.snapshots: tuple[_native.Snapshot, _native.Snapshot] | None = None
        self.refers_to: list[_Parcel] = []

    def is_current(self) -> bool:
        return self.snapshots is not None and self.snapshots[0].unchanged() and self.snapshots[1].unchanged()


class _Stored:
    """Pickles as the value that is stored at a place."""

    def __init__(self, place: Place) -> None:
        self._place = place

    def __reduce__(self) -> tuple[Any, ...]:
        return _value_at, (self._place,)


class Packer:
    """The controller's side."""

    def __init__(self, journal: Journal, inherited: list[Any], inventory: Any) -> None:
        self._journal = journal
        # The list is kept so that no id in it can come to mean another object.
        self._kept = inherited
        self._inherited = {id(thing): index for index, thing in enumerate(inherited)}
        self._inventory = inventory
        self._parcels: dict[int, _Parcel] = {}
        self._values: dict[int, tuple[Any, _native.Snapshot, Place]] = {}
        self.text_types: set[type] = set()
        self._reachable: dict[tuple[int, ...], list[_Parcel]] = {}

    def dumps(self, value: Any) -> bytes:
        """Pickle a value that is sent once. Playbook objects in it go as parcels."""
        payload, parcels = self._pickle(value)
        self._publish(parcels)
        return payload

    def place_of(self, value: Any) -> Place:
        """Store a value, unless it is stored already and is still the same."""
        known = self._values.get(id(value))
        if known is None or not known[1].unchanged():
            known = self._values[id(value)] = (
                value,
                snapshots.of_variables(value),
                self._journal.store(self.dumps(value)),
            )
        return known[2]

    def numbers_of(self, *objects: Any) -> tuple[int, ...]:
        """Bring the objects, and all that they refer to, up to date in the journal."""
        roots = [self._parcel_for(thing) for thing in objects]
        numbers = tuple(parcel.number for parcel in roots)
        reachable = self._reachable.get(numbers)
        if reachable is None or not all(map(_Parcel.is_current, reachable)):
            reachable = self._publish(roots)
            self._reachable[numbers] = reachable
        return numbers

    def _parcel_for(self, thing: Any) -> _Parcel:
        # By identity: copies of a task share its uuid, and may have other parents or variables.
        parcel = self._parcels.get(id(thing))
        if parcel is None:
            parcel = self._parcels[id(thing)] = _Parcel(len(self._parcels), thing)
        return parcel

    def _publish(self, roots: list[_Parcel]) -> list[_Parcel]:
        reachable = list(dict.fromkeys(roots))
        seen = set(reachable)
        for parcel in reachable:
            if not parcel.is_current():
                self._send(parcel)
            for other in parcel.refers_to:
                if other not in seen:
                    seen.add(other)
                    reachable.append(other)
        return reachable

    def _send(self, parcel: _Parcel) -> None:
        live = vars(parcel.original)
        state = {name: _LEFT_OUT[name]() if name in _LEFT_OUT else value for name, value in live.items()}
        is_task = isinstance(parcel.original, Task)
        if not is_task and isinstance(state.get("_ds"), dict):
            # Only its position in the file matters, for errors. Its contents are every task below it.
            state["_ds"] = copy.copy(state["_ds"])
            state["_ds"].clear()
        if not is_task:
            for name in _SEPARATE:
                if isinstance(state.get(name), dict) and state[name]:
                    state[name] = _Stored(self.place_of(state[name]))
        payload, refers_to = self._pickle(state)
        if parcel.snapshots is not None and refers_to != parcel.refers_to:
            self._reachable.clear()
        self._journal.entries.append((OBJECT, parcel.number, type(parcel.original), self._journal.store(payload)))
        parcel.refers_to = refers_to
        parcel.snapshots = (
            _native.Snapshot(live, _OPAQUE if is_task else _OPAQUE_WITH_SOURCE),
            snapshots.of_variables(*map(live.get, _SEPARATE)),
        )

    def _pickle(self, value: Any) -> tuple[bytes, list[_Parcel]]:
        buffer = io.BytesIO()
        pickler = _Pickler(buffer, 5)
        pickler.packer, pickler.met = self, []
        try:
            pickler.dump(value)
        except (pickle.PicklingError, TypeError, AttributeError, RecursionError, AnsibleError) as error:
            raise UnpicklableError from error
        return buffer.getvalue(), pickler.met

    def reduce(self, thing: Any, met: list[_Parcel]) -> Any:
        if id(thing) in self._inherited:
            return _inherited, (self._inherited[id(thing)],)
        if isinstance(thing, FieldAttributeBase):
            met.append(self._parcel_for(thing))
            return _object, (met[-1].number, type(thing))
        if isinstance(thing, Host) and thing is host_named(self._inventory, thing.name):
            return _host, (thing.name,)
        kind = thing if isinstance(thing, type | FunctionType) else type(thing)
        if kind.__module__.partition(".")[0] not in _PICKLED_FAITHFULLY and not _is_ours_or_ansibles(kind):
            raise UnpicklableError
        return NotImplemented


class _Pickler(pickle.Pickler):
    packer: Packer
    met: list[_Parcel]

    def reducer_override(self, obj: Any) -> Any:
        kind = type(obj)
        if kind in self.packer.text_types:
            return NotImplemented
        reduced = self.packer.reduce(obj, self.met)
        if issubclass(kind, str):
            self.packer.text_types.add(kind)
        return reduced


class Unpacker:
    """A worker's side. It reads a parcel only when a job needs it."""

    def __init__(self, journal: Journal, inherited: list[Any], inventory: Any) -> None:
        global _unpacker
        _unpacker = self
        self._journal = journal
        self.inherited = inherited
        self.inventory = inventory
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
            value = pickle.loads(self._journal.fetch(place))
            self._fill()
        return value

    def value(self, place: Place) -> Any:
        """As `load`, for a value that many jobs share."""
        with self._lock:
            if place not in self._values:
                self._values[place] = self.load(place)
            return self._values[place]

    def _fill(self) -> None:
        # Filling one object loads its values, which would otherwise fill the next, ever deeper in the stack.
        if self._is_filling:
            return
        self._is_filling = True
        try:
            while self._unfilled:
                number, _ = self._unfilled.popitem()
                # Replaced, not changed, so that the copies that running jobs hold stay as they are.
                self._objects[number].__dict__ = pickle.loads(self._journal.fetch(self._places[number][1]))
        finally:
            self._is_filling = False


_unpacker: Unpacker


def _object(number: int, kind: type) -> Any:
    return _unpacker.shell_of(number, kind)


def _value_at(place: Place) -> Any:
    return _unpacker.value(place)


def _inherited(index: int) -> Any:
    return _unpacker.inherited[index]


def _host(name: str) -> Any:
    return _unpacker.inventory.get_host(name)
