"""Playbook objects and large values, sent to workers once and then named by number.

One is sent again whenever its contents differ from what was sent, whoever changed them.
"""

import copy
import datetime
import io
import itertools
import pickle
from types import FunctionType
from typing import Any

from ansible.errors import AnsibleError
from ansible.inventory.host import Host
from ansible.playbook.base import FieldAttributeBase
from ansible.playbook.task import Task

from ansible_myelin import _native
from ansible_myelin._ansible.common.snapshots import Snapshots
from ansible_myelin._ansible.compat import value_types
from ansible_myelin._ansible.protocol import references, updates
from ansible_myelin._pool.journal import Journal, Place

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
# A template gets these uncopied, so it can tell one object from two equal ones: `to_yaml` writes an alias for it.
# YAML's anchors put one in several playbook objects, which are pickled apart.
_IN_PLAYBOOKS = (datetime.date, *value_types.UNCOPIED)
# `run_once` gives every host the same one.
_IN_OTHER_VALUES = (datetime.date,)


class UnpicklableError(Exception):
    """A value cannot be serialized for a kept worker. The job is forked instead, and inherits the value."""


def host_named(inventory: Any, name: str) -> Any:
    """Like `get_host`, but never creates the implicit localhost."""
    data = inventory._inventory
    return data.hosts.get(name) or (data.localhost if data.localhost and data.localhost.name == name else None)


def _is_ours_or_ansibles(kind: Any) -> bool:
    return references.is_ansibles(kind) or kind.__module__ in (__name__, references.__name__)


class _Sent:
    def __init__(self, number: int, original: Any) -> None:
        self.number = number
        self.original = original
        self.snapshots: tuple[_native.Snapshot, _native.Snapshot] | None = None
        self.refers_to: list[_Sent] = []

    def is_current(self) -> bool:
        return self.snapshots is not None and self.snapshots[0].unchanged() and self.snapshots[1].unchanged()


class _Stored:
    """Pickles as the value that is stored at a place."""

    def __init__(self, place: Place) -> None:
        self._place = place

    def __reduce__(self) -> tuple[Any, ...]:
        return references.StoredValue, (self._place,)


class ObjectWriter:
    def __init__(self, journal: Journal, inherited: list[Any], inventory: Any, snapshots: Snapshots) -> None:
        self._journal = journal
        self._snapshots = snapshots
        # The list is kept so that no id in it can come to mean another object.
        self._kept = inherited
        self._inherited = {id(thing): index for index, thing in enumerate(inherited)}
        self._inventory = inventory
        self._sent: dict[int, _Sent] = {}
        self._values: dict[int, tuple[Any, _native.Snapshot, Place]] = {}
        self._shared: dict[int, tuple[Any, _native.Snapshot, int]] = {}
        self._numbers = itertools.count()
        self.text_types: set[type] = set()
        self._reachable: dict[tuple[int, ...], list[_Sent]] = {}

    def dumps(self, value: Any, *, is_from_playbook: bool = False) -> bytes:
        """Pickle a value that is sent once. Playbook objects in it go by number."""
        payload, records = self._pickle(value, is_from_playbook)
        self._publish(records)
        return payload

    def place_of(self, value: Any, *, is_from_playbook: bool = False) -> Place:
        """Store a value, unless it is stored already and is still the same."""
        known = self._values.get(id(value))
        if known is None or not known[1].unchanged():
            known = self._values[id(value)] = (
                value,
                self._snapshots.of_variables(value),
                self._journal.store(self.dumps(value, is_from_playbook=is_from_playbook)),
            )
        return known[2]

    def numbers_of(self, *objects: Any) -> tuple[int, ...]:
        """Bring the objects, and all that they refer to, up to date in the journal."""
        roots = [self._record_of(thing) for thing in objects]
        numbers = tuple(record.number for record in roots)
        reachable = self._reachable.get(numbers)
        if reachable is None or not all(map(_Sent.is_current, reachable)):
            reachable = self._publish(roots)
            self._reachable[numbers] = reachable
        return numbers

    def _record_of(self, thing: Any) -> _Sent:
        # By identity: copies of a task share its uuid, and may have other parents or variables.
        record = self._sent.get(id(thing))
        if record is None:
            record = self._sent[id(thing)] = _Sent(len(self._sent), thing)
        return record

    def _publish(self, roots: list[_Sent]) -> list[_Sent]:
        reachable = list(dict.fromkeys(roots))
        seen = set(reachable)
        for record in reachable:
            if not record.is_current():
                self._send(record)
            for other in record.refers_to:
                if other not in seen:
                    seen.add(other)
                    reachable.append(other)
        return reachable

    def _send(self, record: _Sent) -> None:
        live = vars(record.original)
        state = {name: _LEFT_OUT[name]() if name in _LEFT_OUT else value for name, value in live.items()}
        is_task = isinstance(record.original, Task)
        if not is_task and isinstance(state.get("_ds"), dict):
            # Only its position in the file matters, for errors. Its contents are every task below it.
            state["_ds"] = copy.copy(state["_ds"])
            state["_ds"].clear()
        if not is_task:
            for name in _SEPARATE:
                if isinstance(state.get(name), dict) and state[name]:
                    state[name] = _Stored(self.place_of(state[name], is_from_playbook=name == "_vars"))
        payload, refers_to = self._pickle(state, is_from_playbook=True)
        if record.snapshots is not None and refers_to != record.refers_to:
            self._reachable.clear()
        self._journal.entries.append(
            (updates.OBJECT, record.number, type(record.original), self._journal.store(payload))
        )
        record.refers_to = refers_to
        record.snapshots = (
            _native.Snapshot(live, _OPAQUE if is_task else _OPAQUE_WITH_SOURCE),
            self._snapshots.of_variables(*map(live.get, _SEPARATE)),
        )

    def _pickle(self, value: Any, is_from_playbook: bool) -> tuple[bytes, list[_Sent]]:
        buffer = io.BytesIO()
        pickler = _Pickler(buffer, 5)
        pickler.writer, pickler.met, pickler.is_from_playbook, pickler.twin = self, [], is_from_playbook, None
        try:
            pickler.dump(value)
        except (pickle.PicklingError, TypeError, AttributeError, RecursionError, AnsibleError) as error:
            raise UnpicklableError from error
        return buffer.getvalue(), pickler.met

    def number_of_shared(self, value: Any) -> int:
        """A number for the value, which stays the same until its contents change."""
        known = self._shared.get(id(value))
        if known is None or not known[1].unchanged():
            attributes = getattr(value, "__dict__", None)
            known = self._shared[id(value)] = value, _native.Snapshot([value, attributes]), next(self._numbers)
        return known[2]

    def reduce(self, thing: Any, met: list[_Sent]) -> Any:
        if id(thing) in self._inherited:
            return references.InheritedObject, (self._inherited[id(thing)],)
        if isinstance(thing, FieldAttributeBase):
            met.append(self._record_of(thing))
            return references.PlaybookObject, (met[-1].number, type(thing))
        if isinstance(thing, Host) and thing is host_named(self._inventory, thing.name):
            return references.InventoryHost, (thing.name,)
        kind = thing if isinstance(thing, (type, FunctionType)) else type(thing)
        if kind.__module__.partition(".")[0] not in _PICKLED_FAITHFULLY and not _is_ours_or_ansibles(kind):
            raise UnpicklableError
        return NotImplemented


class _Pickler(pickle.Pickler):
    writer: ObjectWriter
    met: list[_Sent]
    is_from_playbook: bool
    # The copy of a shared value that is about to be pickled in its place.
    twin: Any

    def reducer_override(self, obj: Any) -> Any:
        kind = type(obj)
        if kind in self.writer.text_types:
            return NotImplemented
        reduced = self.writer.reduce(obj, self.met)
        if issubclass(kind, str):
            self.writer.text_types.add(kind)
        elif isinstance(obj, _IN_PLAYBOOKS if self.is_from_playbook else _IN_OTHER_VALUES) and obj is not self.twin:
            self.twin = copy.copy(obj)
            return references.SharedValue, (self.writer.number_of_shared(obj), self.twin)
        return reduced
