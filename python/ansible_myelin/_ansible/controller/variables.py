"""How the controller made a job's variables, so that a worker can make the same ones.

Sending the variables would cost more than the job. Whatever reads the outside world, which is `vars_files` and
vars plugins, runs once, in the controller, and what it gave is kept.
"""

import collections
import contextlib
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ansible import constants

from ansible_myelin import _native
from ansible_myelin._ansible.common.deferred import DeferredVariables
from ansible_myelin._ansible.common.snapshots import Snapshots
from ansible_myelin._ansible.compat import features
from ansible_myelin._ansible.plugins.lists import Safety
from ansible_myelin._ansible.protocol.job import STRATEGY_VARIABLES
from ansible_myelin._patching import Function, Need, PatchSet, Process, around
from ansible_myelin._pool.reasons import Reason

_MANAGER = "ansible.vars.manager:"


class VariableSources:
    def __init__(self, arguments: dict[str, Any]) -> None:
        self.play, self.host, self.task = arguments["play"], arguments["host"], arguments["task"]
        self.hosts, self.all_hosts = arguments["_hosts"], arguments["_hosts_all"]
        # The contents of each of the play's `vars_files`.
        self.vars_files: list[Mapping[str, Any]] = []
        self.plugin_vars: list[Any] = []
        # The safety of the action plugin that the strategy has found for the job.
        self.action = Safety.THREAD_SAFE
        self.outdated: Reason | None = None
        self.variables: Any = {}
        self._expected: dict[str, Any] = {}
        self._snapshot = _native.Snapshot(None)
        self._stored: list[Any] = []

    def seal(self, variables: Any, variable_manager: Any, snapshots: Snapshots) -> None:
        self._manager, self._inventory = variable_manager, variable_manager._inventory
        self.note_inventory()
        self.variables = variables
        if not self.is_deferred:
            self._expected = variables.copy()
            # Callbacks run between now and the job's start. What they change here, a stock job would not see.
            sources = [self.task.vars, self.play.vars, self.host.vars, variable_manager._extra_vars]
            if snapshots.is_thorough:
                self._stored = self._in_stores()
                role = self.task._role
                sources += [*self._stored, self.host.groups, *(group.vars for group in self.host.groups)]
                sources += [role._default_vars, role._role_vars] if role else ()
            self._snapshot = snapshots.of_variables(*sources)

    def _in_stores(self) -> list[Any]:
        manager, name = self._manager, self.host.name
        facts = features.facts_in_memory(manager._fact_cache).get(features.key_of_facts(manager._fact_cache, name))
        return [facts, manager._vars_cache.get(name), manager._nonpersistent_fact_cache.get(name)]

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

    def still_hold(self) -> bool:
        return (
            all(name in self._expected for name in STRATEGY_VARIABLES)
            and self._snapshot.unchanged()
            and (not self._stored or all(map(operator.is_, self._stored, self._in_stores())))
            and self._groups is self._inventory._inventory._groups_dict_cache
            and _are_same(self._present(), self._expected)
            and (constants.DEFAULT_HASH_BEHAVIOUR != "merge" or _are_disjoint([self.play.vars, *self.vars_files]))
        )


def _are_same(one: dict[str, Any], other: dict[str, Any]) -> bool:
    """By identity: 1 equals true, and comparing a vault value decrypts it."""
    return list(one) == list(other) and all(map(operator.is_, one.values(), other.values()))


def _are_disjoint(layers: list[Mapping[str, Any]]) -> bool:
    """A worker merges these with each other first, and merging is not associative where they share a name."""
    return sum(map(len, layers)) == len(set().union(*layers))


class VariableRecorder(PatchSet):
    name = "job_variables"
    need = Need.KEPT_WORKERS
    processes = Process.CONTROLLER
    relies_on = (
        _MANAGER + "VariableManager.get_vars",
        _MANAGER + "VariableManager._get_magic_variables",
        "ansible.plugins.strategy:StrategyBase.add_tqm_variables",
    )

    def __init__(self, snapshots: Snapshots) -> None:
        self._snapshots = snapshots
        # A callback may ask for variables before the job starts, so the last few are kept.
        self.recent: collections.deque[VariableSources] = collections.deque(maxlen=4)
        self._being_made: list[VariableSources | None] = [None]

    def take(self, variables: Any) -> VariableSources | Reason:
        """The sources of exactly these variables. There are none for a job that the debugger runs again."""
        for sources in self.recent:
            if sources.variables is variables:
                self.recent.remove(sources)
                return sources.outdated or (sources if sources.still_hold() else Reason.VARIABLES_TOUCHED)
        return Reason.VARIABLES_TOUCHED

    def outdate(self, reason: Reason, host_name: str | None = None) -> None:
        for sources in self.recent:
            if host_name is None or sources.host.name == host_name:
                sources.outdated = reason

    def record(self, manager: Any, arguments: dict[str, Any], make: Callable[[], Any]) -> Any:
        """Make the variables of a job, and keep their sources for `take`."""
        sources = VariableSources(arguments)
        with self._recording(sources):
            variables = make()
        # Under `hash_behaviour = merge`, a role's defaults lend the result their tagged type.
        if isinstance(variables, (dict, DeferredVariables)):
            sources.seal(variables, manager, self._snapshots)
            self.recent.append(sources)
        return variables

    def paused(self) -> contextlib.AbstractContextManager[None]:
        """For other variables, which may be asked for while a job's are being made."""
        return self._recording(None)

    @contextlib.contextmanager
    def _recording(self, sources: VariableSources | None) -> Iterator[None]:
        self._being_made.append(sources)
        try:
            yield
        finally:
            self._being_made.pop()

    @around("ansible.plugins.strategy:StrategyBase.add_tqm_variables(vars, play)", "These are sent with the job")
    def record_strategy_variables(self, add: Function, strategy: Any, vars: Any, play: Any) -> None:
        add(strategy, vars, play)
        if self.recent and self.recent[-1].variables is vars:
            self.recent[-1].expect(STRATEGY_VARIABLES)

    @around(_MANAGER + "preprocess_vars", "`vars_files` are read once, in the controller")
    def record_vars_file(self, preprocess: Function, data: Any) -> Any:
        layers = preprocess(data)
        if sources := self._being_made[-1]:
            sources.vars_files += layers or ()
        return layers

    @around(_MANAGER + "get_vars_from_path", "Vars plugins run once, in the controller")
    @around(_MANAGER + "get_vars_from_inventory_sources", "Vars plugins run once, in the controller")
    def record_plugin_vars(self, ask_plugins: Function, *args: Any) -> Any:
        answer = ask_plugins(*args)
        if sources := self._being_made[-1]:
            sources.plugin_vars.append(answer)
        return answer
