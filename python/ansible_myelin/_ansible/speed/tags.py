"""Cheaper data tags: putting one on every variable of every job, copying them and pickling them.

A tagged copy is stale when it no longer equals its original. A large one is compared in full only between generations.
"""

import copy
import functools
import pickle
from multiprocessing.reduction import ForkingPickler
from typing import Any

from ansible.vars import manager

from ansible_myelin._ansible.speed import events
from ansible_myelin._ansible.speed.events import hits

_PICKLED_TYPES = ("_AnsibleTaggedStr", "_AnsibleTaggedInt", "_AnsibleTaggedList", "_AnsibleTaggedDict")
SEAMS = tuple(
    f"ansible.module_utils._internal._datatag:{name}.{method}"
    for name in _PICKLED_TYPES
    for method in ("_instance_factory(value, tags_mapping)", "_native_copy")
) + tuple(f"ansible.module_utils._internal._datatag:_AnsibleTagged{name}.__copy__" for name in ("List", "Dict"))

_MOST_TABLES = 4096
_MOST_ITEMS = 500_000
_COST_OF_ENTRY = 20
_MOST_COMPARED = 512


class _QuickTag:
    """Values of one type with the same tags get the same new table of tags, so the first one's is used again."""

    def __init__(self, tag: Any) -> None:
        self._tag = tag
        self._examples: dict[tuple[type, int], tuple[Any, Any, Any]] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tag, name)

    def tag(self, value: Any) -> Any:
        present = getattr(value, "_ansible_tags_mapping", None)
        if example := self._examples.get((type(value), id(present))):
            return example[0](value, example[1])
        tagged = self._tag.tag(value)
        if tagged is not value and isinstance(value, str | int | list | dict):
            if len(self._examples) > _MOST_TABLES:
                self._examples = {}
            self._examples[type(value), id(present)] = (
                type(tagged)._instance_factory,
                tagged._ansible_tags_mapping,
                present,
            )
        return tagged


class _RememberingTag(_QuickTag):
    def __init__(self, tag: Any) -> None:
        super().__init__(tag)
        self.forget()
        events.before_forking.append(self.forget_large)

    def forget(self) -> None:
        self._copies: dict[int, tuple[Any, Any, bool]] = {}
        self._size = 0

    def forget_large(self, *_: Any) -> None:
        """Whatever ended the last generation may have changed one."""
        for key, (value, tagged, is_large) in list(self._copies.items()):
            if is_large and tagged != value:
                del self._copies[key]

    def tag(self, value: Any) -> Any:
        known = self._copies.get(id(value))
        # This runs for every variable of every job, so it makes no call that it can do without.
        if known and (len(known[1]) == len(value) if known[2] else known[1] is value or known[1] == value):
            if events.verify:
                return events.hit("tags", known[1], functools.partial(self._tag.tag, value))
            hits["tags"] += 1
            return known[1]
        tagged = super().tag(value)
        is_container = isinstance(value, dict | list)
        # An empty dict is about to be filled, and `vars` holds itself.
        is_changing = isinstance(value, dict) and (not value or "playbook_dir" in value)
        if value is None or isinstance(value, str | int) or (is_container and not is_changing):
            if self._size > _MOST_ITEMS:
                self.forget()
            self._copies[id(value)] = value, tagged, is_container and len(value) > _MOST_COMPARED
            self._size += _COST_OF_ENTRY + (min(len(value), _MOST_ITEMS // 50) if is_container else 0)
        return tagged


_pickled_tables: dict[tuple[int, ...], tuple[Any, bytes]] = {}
_unpickled_table = functools.lru_cache(maxsize=_MOST_TABLES)(pickle.loads)


def _rebuild(kind: Any, value: Any, table: bytes) -> Any:
    return kind._instance_factory(value, _unpickled_table(table))


def _reduce(value: Any) -> Any:
    """A table of tags never changes, and costs far more to pickle than the value that it is on."""
    table = value._ansible_tags_mapping
    # Rendering makes a new table, of the same tags.
    if (known := _pickled_tables.get(tags := tuple(map(id, table.values())))) is None:
        if len(_pickled_tables) > _MOST_TABLES:
            _pickled_tables.clear()
        known = _pickled_tables[tags] = table, pickle.dumps(table, 5)
    return _rebuild, (type(value), value._native_copy(), known[1])


def _copying_directly(kind: Any, native: Any, fill: Any) -> None:
    """A copy can share the table of tags. The lazy containers, which are subclasses, copy in their own ways."""
    copy_slowly = kind.__copy__

    def shallow(value: Any) -> Any:
        return kind._instance_factory(value, value._ansible_tags_mapping) if type(value) is kind else copy_slowly(value)

    def deep(value: Any, memo: dict[int, Any]) -> Any:
        hits["tagged_copies"] += 1
        twin = memo[id(value)] = kind._instance_factory(native(), value._ansible_tags_mapping)
        fill(twin, copy.deepcopy(native(value), memo))
        return twin

    kind.__copy__ = shallow
    if all("__deepcopy__" in vars(subclass) for subclass in kind.__subclasses__()):
        kind.__deepcopy__ = deep


def install() -> None:
    from ansible.module_utils._internal import _datatag

    for name, kind in (("_DEPRECATE_VARS", _RememberingTag), ("_DEPRECATE_TOP_LEVEL_FACT_TAG", _QuickTag)):
        if hasattr(manager, name):
            setattr(manager, name, kind(getattr(manager, name)))
    for name in _PICKLED_TYPES:
        ForkingPickler.register(getattr(_datatag, name), _reduce)
    # Like a plain string, a tagged one never changes, and neither do its tags.
    for kind in (_datatag._AnsibleTaggedStr, _datatag._AnsibleTaggedInt):
        kind.__deepcopy__ = lambda value, _: value
    _copying_directly(_datatag._AnsibleTaggedList, list, list.extend)
    _copying_directly(_datatag._AnsibleTaggedDict, dict, dict.update)
