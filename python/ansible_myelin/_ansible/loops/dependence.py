"""Whether an item may start before those before it have ended."""

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.plugins import loader as loaders

from ansible_myelin._ansible.compat import loop_items
from ansible_myelin._ansible.loops.templates import LOOKUP, WHOLE_LOOP, Reading, built_in_name
from ansible_myelin._ansible.plugins.templates import sets_syntax
from ansible_myelin._insight.loops import InOrder

# Built-in actions that work on the target and leave nothing in the job. `normal` runs each module that has no action.
_ACTIONS = "assemble async_status command copy fetch normal package raw script service shell template unarchive uri"
# Connections that share nothing from one item to the next. Mitogen's have these names behind a prefix.
_CONNECTIONS = frozenset(
    {
        *(f"ansible.builtin.{name}" for name in ("local", "psrp", "ssh", "winrm")),
        *("community.docker.docker", "containers.podman.podman", "kubernetes.core.kubectl"),
    }
)
_MITOGEN = re.compile(r".*/ansible_mitogen/plugins/connection/mitogen_\w+\.py")
# Plugins take their options from such variables. A delegate's never have what earlier items gave.
_OPTION = re.compile(r"ansible_(?!play_|facts$|delegated_vars$)")
_NAMES_FACTS = re.compile(rb"""\bansible_facts(\s*=|\\?['"])""")
# Evaluated once an item has a result of its own.
_ON_THE_RESULT = ("changed_when", "failed_when", "until")
_NOT_PLAIN_VALUES = frozenset({*_ON_THE_RESULT, "when", "loop", "loop_control", "register", "vars"})
INTERPRETER_FACT = "discovered_interpreter_"


def objection_to_keywords(task: Any) -> InOrder | None:
    if task.action in (*constants._ACTION_INCLUDE_TASKS, *constants._ACTION_INCLUDE_ROLE):
        return InOrder.ACTION
    if getattr(task.loop_control, "break_when", None):
        return InOrder.BREAK_WHEN
    return InOrder.PAUSE if task.loop_control.pause else None


def objection_to_plugins(action: Any) -> InOrder | None:
    connection = action._connection
    if built_in_name(action._original_path) not in _ACTIONS.split():
        return InOrder.ACTION
    if connection.ansible_name not in _CONNECTIONS and not (
        built_in_name(connection._original_path) in ("local", "ssh") or _MITOGEN.fullmatch(connection._original_path)
    ):
        return InOrder.CONNECTION
    return None


class Dependence:
    def __init__(
        self, task: Any, items: list[Any], variables: dict[str, Any], is_vetted: Callable[[Any], bool]
    ) -> None:
        """`task` is as it was written, and is never rendered."""
        self._task, self._items, self._variables = task, items, variables
        reading = functools.partial(Reading, task, variables, is_vetted)
        # By who renders it, the job or the item's process, and whether that item has its own result by then.
        self._in_job, self._before_result, self._after_result = reading(), reading(), reading()
        self._readings = self._in_job, self._before_result, self._after_result
        self._label = reading()
        self._registered = loop_items.registered(task)
        self._modules: dict[str, bool] = {}
        self._is_read = False

    def objection(self, action: Any) -> InOrder | None:
        """To running in a fork the action that the job has just made for an item."""
        if objection := objection_to_plugins(action):
            return objection
        name, task = built_in_name(action._original_path), action._task
        if not self._is_read:
            self._is_read = True
            self._read_task()
        if name == "template":
            # Some releases add the defaults to the arguments only after the fork.
            has_own_syntax = sets_syntax([list(task.args), task.module_defaults])
            self._before_result.add_file(None if has_own_syntax else task.args.get("src"))
        # The job renders the label too, for its placeholder.
        if self._before_result.has_effects or self._after_result.has_effects or LOOKUP in self._label.names:
            return InOrder.TEMPLATE
        if self._reads_earlier_result():
            return InOrder.REGISTER
        if self._reads_undiscovered_interpreter() or (self._may_set_facts(task) and self._reads_more_than_item()):
            return InOrder.FACTS
        return None

    def missed(self, facts: list[str]) -> bool:
        """Whether later items would have read any of these. A module can set facts without naming them in its file."""
        facts = [name for name in facts if not str(name).startswith(INTERPRETER_FACT)]
        return bool(facts) and any(each.names & {"ansible_facts", *facts} for each in self._readings)

    def _read_task(self) -> None:
        task = self._task
        self._in_job.add_values(getattr(task, name) for name in task.fattributes.keys() - _NOT_PLAIN_VALUES)
        self._in_job.add_conditions(task.when)
        options = (name for name in self._variables if _OPTION.match(str(name)))
        self._in_job.add_values([self._items, *map(self._variables.get, options)])
        self._label.add_values([task.loop_control.label])
        self._before_result.add_values([task.loop_control.label, task.environment])
        for keyword in _ON_THE_RESULT:
            self._after_result.add_conditions(getattr(task, keyword))
        if self._after_result.names & self._registered.keys():
            self._after_result.add_conditions(list(self._registered.values()))

    def _reads_earlier_result(self) -> bool:
        early = self._in_job, self._before_result
        return WHOLE_LOOP in self._after_result.names or any(
            each.names & {"_task", *self._registered} or (each.reads_any and self._registered) for each in early
        )

    def _reads_undiscovered_interpreter(self) -> bool:
        names = (name for each in self._readings for name in each.names)
        return any(INTERPRETER_FACT in name and name not in self._variables for name in names)

    def _reads_more_than_item(self) -> bool:
        """A fact hides a variable of the same name, whatever its precedence, for the rest of the loop."""
        control = self._task.loop_control
        own = {control.loop_var, control.index_var, "ansible_loop", "omit", *self._registered}
        return any(each.reads_any or each.names - own for each in self._readings)

    def _may_set_facts(self, task: Any) -> bool:
        if task.action not in self._modules:
            path = loaders.module_loader.find_plugin(task.action, collection_list=task.collections)
            self._modules[task.action] = bool(path and _NAMES_FACTS.search(Path(path).read_bytes()))
        return self._modules[task.action]
