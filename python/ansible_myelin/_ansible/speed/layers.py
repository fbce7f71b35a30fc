"""Merging a job's variables at the cost of one copy, however many roles the play has.

Ansible's own `get_vars` still decides the order of the layers. It is shown one role that stands for all of the play's,
and merges each layer in place. What the roles give is stale when any of them differs from its snapshot.
"""

import contextvars
import functools
import operator
import sys
from typing import Any

from ansible import constants
from ansible.vars import reserved

from ansible_myelin import _native
from ansible_myelin._ansible.common import clones, events
from ansible_myelin._ansible.compat import features
from ansible_myelin._ansible.plugins import vetting
from ansible_myelin._ansible.speed import lazy_vars
from ansible_myelin._ansible.speed.base import Optimisation
from ansible_myelin._patching import Function, around, listens_to, replaces
from ansible_myelin._pool import scope as scopes

_MANAGER = "ansible.vars.manager:"
_ROLE = "ansible.playbook.role:Role."
_LAZY = "ansible._internal._templating._lazy_containers:_AnsibleLazyTemplate"
_TAGS_VARS = bool(features.WITH_DEPRECATED_VARS)
_ROLE_NAMES = ("ansible_role_names", "ansible_play_role_names", "ansible_dependent_role_names")

# True while `make` has Ansible merge.
_is_merging = contextvars.ContextVar("myelin_is_merging", default=False)


class _Merged(dict[str, Any]):
    """What `get_vars` has merged so far, which nothing else refers to."""

    __slots__ = ("types",)
    # The types of all values that have been merged into it.
    types: set[type]

    def items(self) -> Any:
        """Where Ansible asks, it does so only in order to fill `vars`, which is left for later."""
        return () if _TAGS_VARS else super().items()


class Layer(dict[str, Any]):
    """A dict of variables that is merged into many jobs' variables."""

    __slots__ = ("types",)

    def __init__(self, parts: list[dict[str, Any]]) -> None:
        for part in parts:
            self.update(part)
        self.types = set(map(type, self.values()))


class _AllRoles:
    """Gives `get_vars` what a play's roles would, one after another."""

    public = True
    name = "all of the play's roles"

    def __init__(self, roles: list[Any]) -> None:
        public = [role for role in roles if role.public]
        self._defaults = Layer([role.get_default_vars() for role in public])
        self._exports = Layer([role.get_vars(include_params=False, only_exports=True) for role in public])
        # The magic variables that list them, once Ansible has made those.
        self.names: dict[str, list[str]] = {}
        self._dependencies = list({id(each): each for role in roles for each in role.get_all_dependencies()}.values())
        self._states = [*map(vars, roles), *map(vars, self._dependencies)]
        held = (state[name] for state in self._states for name in ("_default_vars", "_role_vars", "_all_dependencies"))
        self._snapshot = _native.Snapshot.of_top_levels([*self._states, *held])

    def stands_for(self, roles: list[Any]) -> bool:
        return (
            len(roles) + len(self._dependencies) == len(self._states)
            and all(map(operator.is_, map(vars, roles + self._dependencies), self._states))
            and self._snapshot.unchanged()
        )

    def get_default_vars(self) -> dict[str, Any]:
        return self._defaults

    def get_vars(self, **_: Any) -> dict[str, Any]:
        return self._exports


def _with_roles(play: Any, roles: list[Any]) -> Any:
    twin = clones.shallow(play)
    twin.roles = roles
    return twin


class Layers(Optimisation):
    name = "layers"
    uses = ("ansible.vars.reserved:_RESERVED_NAMES",)
    relies_on = (
        _MANAGER + "VariableManager.get_vars",
        _MANAGER + "VariableManager._get_magic_variables",
        "ansible.utils.vars:combine_vars",
        "ansible.vars.reserved:warn_if_reserved",
        *(_ROLE + name for name in ("get_default_vars", "get_vars", "get_inherited_vars", "get_all_dependencies")),
        _ROLE + "get_name",
        _LAZY + "Mixin",
        _LAZY + "Dict",
    )
    _roles: _AllRoles | None = None

    def make(self, get_vars: Function, manager: Any, args: tuple[Any, ...], arguments: dict[str, Any]) -> Any:
        # Merging dicts into each other gives another result in another order, and debugging names each layer.
        is_simple = not (args or constants.DEFAULT_HASH_BEHAVIOUR == "merge" or constants.DEFAULT_DEBUG)
        may_wait = self._may_leave_vars()
        if is_simple and (play := arguments.get("play")) and play.roles:
            roles = self._roles
            if roles is None or not roles.stands_for(play.roles):
                roles = self._roles = _AllRoles(play.roles)
            arguments = arguments | {"play": _with_roles(play, [roles])}
            arguments["play"].real_roles = play.roles
        token = _is_merging.set(is_simple)
        try:
            merged = get_vars(manager, *args, **arguments)
        finally:
            _is_merging.reset(token)
        if type(merged) is not _Merged:
            return merged
        self.hits += 1
        variables = dict.copy(merged)
        if _TAGS_VARS and (arguments.get("play") or arguments.get("task")):
            variables["vars"] = lazy_vars.of(merged, merged.types, may_wait=may_wait)
            if may_wait and (scope := scopes.current()):
                scope.own.setdefault(self, []).append(variables["vars"])
        return variables

    def _may_leave_vars(self) -> bool:
        """Whether only Ansible's own code will hold the variables."""
        if scope := scopes.current():
            return not vetting.has_used_third_party(scope)
        return not self.snapshots.is_thorough

    @listens_to(events.job_has_variables)
    def note_vars(self, variables: dict[str, Any]) -> None:
        scopes.required().own.setdefault(self, []).append(variables.get("vars"))

    @listens_to(events.plugin_gets_variables)
    def fill_vars(self) -> None:
        for each in scopes.required().own.pop(self, ()):
            lazy_vars.fill(each)

    @replaces(_MANAGER + "combine_vars", "Each layer of a job's variables is merged in place")
    def merging_in_place(self, combine: Function) -> Function:
        @functools.wraps(combine)
        def merge(merged: Any, layer: Any, *args: Any, **kwargs: Any) -> Any:
            # Only `_combine_and_track` discards its first argument, so only for it is merging in place safe.
            if not (_is_merging.get() and sys._getframe(1).f_code.co_name == "_combine_and_track"):
                return combine(merged, layer, *args, **kwargs)
            if not isinstance(layer, dict):
                return combine(dict(merged), layer)
            if type(merged) is not _Merged:
                merged = _Merged(merged)
                merged.types = set(map(type, merged.values()))
            merged.update(layer)
            if _TAGS_VARS:
                merged.types.update(layer.types if isinstance(layer, Layer | _Merged) else map(type, layer.values()))
            return merged

        return merge

    @around(_MANAGER + "VariableManager._get_magic_variables(play)", "The play's roles are listed once")
    def list_roles_once(self, get: Function, *args: Any, **kwargs: Any) -> Any:
        play: Any = kwargs.get("play")
        if not hasattr(play, "real_roles"):
            return get(*args, **kwargs)
        (roles,) = play.roles
        variables = get(*args, **kwargs | {"play": _with_roles(play, [] if roles.names else play.real_roles)})
        roles.names = roles.names or {name: variables[name] for name in _ROLE_NAMES}
        variables.update({name: names.copy() for name, names in roles.names.items()})
        variables["role_names"] = variables["ansible_play_role_names"]
        return variables

    @around(_MANAGER + "warn_if_reserved", "The few reserved names are looked up", features.WITH_DATA_TAGS)
    def look_up_reserved(self, warn: Function, variables: Any, *args: Any, **kwargs: Any) -> None:
        if type(variables) is not _Merged or not variables.keys().isdisjoint(reserved._RESERVED_NAMES):
            warn(variables, *args, **kwargs)

    @replaces(_LAZY + "Mixin._dispatch_types", "A template fills `vars` by reading it", features.WITH_DEPRECATED_VARS)
    def dispatching_vars(self, by_type: dict[type, Any]) -> dict[type, Any]:
        return by_type | {lazy_vars.Unfilled: by_type[dict]}
