"""The deprecated variable `vars`, which has a tagged copy of every other. It is filled when it is first used."""

import copy
from typing import Any

from ansible.vars import manager

from ansible_myelin._ansible.compat import value_types

_SOURCE = object()


class Unfilled(dict[Any, Any]):
    """It has the layout of Ansible's tagged dict, and turns into one before any method runs."""

    __slots__ = ("_ansible_tags_mapping",)

    def __getattribute__(self, name: str) -> Any:
        fill(self)
        return getattr(self, name)


def _filling_first(name: str) -> Any:
    def method(unfilled: Unfilled, *args: Any) -> Any:
        return getattr(unfilled, name)(*args)

    return method


# Python looks these up on the class.
for _name in "getitem setitem delitem contains iter reversed len repr eq ne or ror ior copy".split():  # noqa: SIM905
    setattr(Unfilled, f"__{_name}__", _filling_first(f"__{_name}__"))


def of(source: dict[str, Any], types: set[type], *, may_wait: bool) -> Any:
    """`source` has the variables, with an empty `vars`, and is not used again. `types` are those of its values."""
    unfilled = Unfilled({_SOURCE: source})
    unfilled._ansible_tags_mapping = source["vars"]._ansible_tags_mapping  # type: ignore[attr-defined]
    # Actions write into `ansible_facts`, so keep a copy of it as it is now.
    if isinstance(facts := source.get("ansible_facts"), dict):
        source["ansible_facts"] = copy.copy(facts)
    # A value that cannot be tagged is an error, which must come now.
    if not (may_wait and types <= value_types.TAGGABLE):
        fill(unfilled)
    return unfilled


def fill(target: Any) -> None:
    if type(target) is Unfilled:
        source, tag = dict.pop(target, _SOURCE), manager._DEPRECATE_VARS.tag
        target.__class__ = value_types.TAGGED[dict]
        for name, value in dict.items(source):
            target[name] = tag(target if name == "vars" else value)
