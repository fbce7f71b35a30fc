"""Cheaper data tags: putting one on many values, copying them and pickling them. A table of tags is never stale."""

import copy
import functools
import pickle
from typing import Any

from ansible_myelin._ansible.compat import features
from ansible_myelin._ansible.installation import Installation
from ansible_myelin._ansible.speed.base import Optimisation
from ansible_myelin._patching import Function, around, replaces, targets

_DATATAG = "ansible.module_utils._internal._datatag:"
_TAGGED = _DATATAG + "_AnsibleTagged"
_PICKLED_TYPES = ("Str", "Int", "List", "Dict")
_SHARES_TABLE = "A copy can share the table of tags"
_NEVER_CHANGES = "Like a plain one, a tagged value never changes, and neither do its tags"

_MOST_TABLES = 4096


class _QuickTag:
    """Values of one type get the same tagged type, and those without tags the same table. Upstream tags the first."""

    def __init__(self, tag: Any) -> None:
        self._tag = tag
        self._examples: dict[type, Any] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tag, name)

    def tag(self, value: Any) -> Any:
        if (example := self._examples.get(type(value))) is None:
            tagged = self._tag.tag(value)
            if type(tagged).__name__.removeprefix("_AnsibleTagged") in _PICKLED_TYPES:
                table = tagged._ansible_tags_mapping
                self._examples[type(value)] = type(tagged)._instance_factory, type(table)({type(self._tag): self._tag})
            return tagged
        make, table = example
        if present := getattr(value, "_ansible_tags_mapping", None):
            table = type(table)(present | table)
        return make(value, table)


_unpickled_table = functools.lru_cache(maxsize=_MOST_TABLES)(pickle.loads)


def _rebuild(kind: Any, value: Any, table: bytes) -> Any:
    return kind._instance_factory(value, _unpickled_table(table))


def _tagged(name: str) -> Any:
    return targets.owner_of(f"{_TAGGED}{name}.__copy__")


class Tags(Optimisation):
    name = "tags"
    releases = features.WITH_DATA_TAGS
    uses = tuple(
        f"{_TAGGED}{name}.{method}"
        for name in _PICKLED_TYPES
        for method in ("_instance_factory(value, tags_mapping)", "_native_copy")
    )
    relies_on = (
        _DATATAG + "AnsibleTagHelper.tag",
        *(f"{_TAGGED}{name}" for name in _PICKLED_TYPES),
        *(f"{_DATATAG}AnsibleTaggedObject.{name}" for name in ("_instance_factory", "_native_copy")),
    )

    def __init__(self, installation: Installation) -> None:
        super().__init__(installation)
        self._pickled_tables: dict[tuple[int, ...], tuple[Any, bytes]] = {}

    @replaces("ansible.vars.manager:_DEPRECATE_VARS", "Variables share tables of tags", features.WITH_DEPRECATED_VARS)
    @replaces(
        "ansible.vars.manager:_DEPRECATE_TOP_LEVEL_FACT_TAG",
        "Facts share tables of tags",
        features.WITH_DEPRECATED_FACTS,
    )
    def quick_tag(self, tag: Any) -> _QuickTag:
        return _QuickTag(tag)

    @replaces("multiprocessing.reduction:ForkingPickler._extra_reducers", "A table of tags is pickled once")
    def reducers(self, present: dict[type, Function]) -> dict[type, Function]:
        return present | dict.fromkeys(map(_tagged, _PICKLED_TYPES), self._reduce)

    def _reduce(self, value: Any) -> Any:
        """A table of tags never changes, and costs far more to pickle than the value that it is on."""
        table = value._ansible_tags_mapping
        # Rendering makes a new table, of the same tags.
        if (known := self._pickled_tables.get(tags := tuple(map(id, table.values())))) is None:
            if len(self._pickled_tables) > _MOST_TABLES:
                self._pickled_tables.clear()
            known = self._pickled_tables[tags] = table, pickle.dumps(table, 5)
        return _rebuild, (type(value), value._native_copy(), known[1])

    @replaces(_TAGGED + "Str.__deepcopy__", _NEVER_CHANGES, is_new=True)
    @replaces(_TAGGED + "Int.__deepcopy__", _NEVER_CHANGES, is_new=True)
    def no_copy(self, _: object) -> Function:
        return lambda value, _: value

    @around(_TAGGED + "List.__copy__", _SHARES_TABLE)
    @around(_TAGGED + "Dict.__copy__", _SHARES_TABLE)
    def copy_directly(self, copy_slowly: Function, value: Any) -> Any:
        # The lazy containers, which are subclasses, copy in their own ways.
        is_exact = type(value).__name__ in ("_AnsibleTaggedList", "_AnsibleTaggedDict")
        return value._instance_factory(value, value._ansible_tags_mapping) if is_exact else copy_slowly(value)

    @replaces(_TAGGED + "List.__deepcopy__", _SHARES_TABLE, is_new=True)
    def deep_copy_of_list(self, present: Any) -> Any:
        return self._deep_copy(_tagged("List"), list, list.extend) or present

    @replaces(_TAGGED + "Dict.__deepcopy__", _SHARES_TABLE, is_new=True)
    def deep_copy_of_dict(self, present: Any) -> Any:
        return self._deep_copy(_tagged("Dict"), dict, dict.update) or present

    def _deep_copy(self, kind: Any, native: Any, fill: Any) -> Function | None:
        def deep(value: Any, memo: dict[int, Any]) -> Any:
            self.hits += 1
            twin = memo[id(value)] = kind._instance_factory(native(), value._ansible_tags_mapping)
            fill(twin, copy.deepcopy(native(value), memo))
            return twin

        return deep if all("__deepcopy__" in vars(subclass) for subclass in kind.__subclasses__()) else None
