"""How the controller made a job's variables, so that a worker can make the same ones.

Sending the variables would cost more than the job. Whatever reads the outside world, which is `vars_files` and
vars plugins, runs once, in the controller, and the recipe holds what it gave.
"""

import collections
import operator
from collections.abc import Mapping
from typing import Any

from ansible import constants
from ansible.plugins.strategy import StrategyBase
from ansible.utils.vars import combine_vars
from ansible.vars import manager

from ansible_myelin import _native
from ansible_myelin._ansible import snapshots
from ansible_myelin._ansible.deferred import DeferredVariables
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.reasons import Reason
from ansible_myelin._wrapping import Function, around

STRATEGY_VARIABLES = ("ansible_current_hosts", "ansible_failed_hosts")
TAPE = "vars plugins' answers"
_ARGUMENTS = {"play", "host", "task", "_hosts", "_hosts_all"}


class Recipe:
    def __init__(self, arguments: dict[str, Any]) -> None:
        self.play, self.host, self.task = arguments["play"], arguments["host"], arguments["task"]
        self.hosts, self.all_hosts = arguments["_hosts"], arguments["_hosts_all"]
        # The contents of each of the play's `vars_files`.
        self.layers: list[Mapping[str, Any]] = []
        self.tape: list[Any] = []
        self.needs_process = False
        self.spoiled: Reason | None = None
        self.variables: Any = {}
        self._expected: dict[str, Any] = {}
        self._sources = _native.Snapshot(None)

    def seal(self, variables: Any, variable_manager: Any) -> None:
        self._inventory = variable_manager._inventory
        self.note_inventory()
        self.variables = variables
        if not self.is_deferred:
            self._expected = variables.copy()
            # Callbacks run between now and the job's start. What they change here, a stock job would not see.
            self._sources = snapshots.of_variables(
                self.task.vars, self.play.vars, self.host.vars, variable_manager._extra_vars
            )

    @property
    def is_deferred(self) -> bool:
        return isinstance(self.variables, DeferredVariables)

    def note_inventory(self) -> None:
        """Accept the inventory as it is. Any edit replaces this cache."""
        self._groups = self._inventory._inventory._groups_dict_cache

    def expect(self, names: tuple[str, ...]) -> None:
        self._expected.update({name: self.variables[name] for name in names})

    def _present(self) -> Any:
        return (self.variables.made or self.variables.added) if self.is_deferred else self.variables

    def still_holds(self) -> bool:
        return (
            all(name in self._expected for name in STRATEGY_VARIABLES)
            and self._sources.unchanged()
            and self._groups is self._inventory._inventory._groups_dict_cache
            and _are_same(self._present(), self._expected)
            and (constants.DEFAULT_HASH_BEHAVIOUR != "merge" or _merge_in_any_order([self.play.vars, *self.layers]))
        )


def _are_same(one: dict[str, Any], other: dict[str, Any]) -> bool:
    """By identity: 1 equals true, and comparing a vault value decrypts it."""
    return list(one) == list(other) and all(map(operator.is_, one.values(), other.values()))


def _merge_in_any_order(layers: list[Mapping[str, Any]]) -> bool:
    """Merging is associative unless some key is a mapping in one layer and not in another."""
    values = collections.defaultdict(list)
    for layer in layers:
        for key, value in layer.items():
            values[key].append(value)
    for rivals in values.values():
        mappings = [value for value in rivals if isinstance(value, Mapping)]
        if len(rivals) > 1 and mappings and (len(mappings) < len(rivals) or not _merge_in_any_order(mappings)):
            return False
    return True


def fold_into(play: Any, layers: list[Mapping[str, Any]]) -> None:
    """In a worker: make a private copy of the play give what its `vars_files` gave."""
    for layer in layers:
        play._vars = combine_vars(play.vars, layer)
    play._vars_files = None


# A callback may ask for variables before the job starts, so the last few are kept.
recent: collections.deque[Recipe] = collections.deque(maxlen=4)
_cooking: list[Recipe | None] = [None]


def take(variables: Any) -> Recipe | Reason:
    """The recipe for exactly these variables. There is none for a job that the debugger runs again."""
    for recipe in recent:
        if recipe.variables is variables:
            recent.remove(recipe)
            return recipe.spoiled or (recipe if recipe.still_holds() else Reason.VARIABLES_TOUCHED)
    return Reason.VARIABLES_TOUCHED


def spoil(reason: Reason, host_name: str | None = None) -> None:
    for recipe in recent:
        if host_name is None or recipe.host.name == host_name:
            recipe.spoiled = reason


def install() -> None:
    @around(manager.VariableManager, "get_vars")
    def _(get_vars: Function, variable_manager: Any, *args: Any, **kwargs: Any) -> Any:
        if scopes.current() is not None:
            return get_vars(variable_manager, *args, **kwargs)
        is_for_job = not args and kwargs.keys() == _ARGUMENTS and all(kwargs.values())
        recipe = Recipe(kwargs) if is_for_job else None
        _cooking.append(recipe)
        try:
            variables = get_vars(variable_manager, *args, **kwargs)
        finally:
            _cooking.pop()
        # Under `hash_behaviour = merge`, a role's defaults lend the result their tagged type.
        if recipe and isinstance(variables, (dict, DeferredVariables)):
            recipe.seal(variables, variable_manager)
            recent.append(recipe)
        return variables

    @around(StrategyBase, "add_tqm_variables")
    def _(add: Function, strategy: Any, vars: Any, play: Any) -> None:
        add(strategy, vars, play)
        if recent and recent[-1].variables is vars:
            recent[-1].expect(STRATEGY_VARIABLES)

    @around(manager, "preprocess_vars")
    def _(preprocess: Function, data: Any) -> Any:
        layers = preprocess(data)
        if recipe := _cooking[-1]:
            recipe.layers += layers or ()
        return layers

    def record_or_replay(ask_plugins: Function, *args: Any) -> Any:
        scope = scopes.current()
        if scope and (tape := scope.own.get(TAPE)):
            return tape.pop(0)
        answer = ask_plugins(*args)
        if recipe := _cooking[-1]:
            recipe.tape.append(answer)
        return answer

    around(manager, "get_vars_from_path")(record_or_replay)
    around(manager, "get_vars_from_inventory_sources")(record_or_replay)
