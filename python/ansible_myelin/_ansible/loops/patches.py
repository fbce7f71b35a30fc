"""The variable `myelin_loop_forks`. All but the first of these patches are made only for a loop that has it."""

import contextlib
import functools
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase

from ansible_myelin._ansible.compat import features, loop_items
from ansible_myelin._patching import Function, Need, PatchSet, Process, around, on_instance
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.jobs import Lane

if TYPE_CHECKING:
    from ansible_myelin._ansible.loops.loop import Loop

VARIABLE = "myelin_loop_forks"
_EXECUTOR = "ansible.executor.task_executor:TaskExecutor."
_CONTEXT = "ansible._internal._task:TaskContext."


def _forks(executor: Any) -> int:
    variables = loop_items.variables(executor)
    advice = "Set it to the number of items that may run at once, or to 1 to run them in order."
    try:
        value = features.template(variables[VARIABLE], executor._loader, variables)
    except AnsibleError as error:
        raise AnsibleError(f"The variable {VARIABLE} cannot be rendered: {error} {advice}") from None
    text = str(value).strip()
    if not (text.isascii() and text.isdigit() and int(text)):
        # Not its value, which a task with no_log must not show.
        raise AnsibleError(f"The variable {VARIABLE} is not a positive whole number. {advice}")
    return int(text)


class Loops(PatchSet):
    name = "loops"
    need = Need.SPEED
    processes = Process.WORKER
    uses = (
        _EXECUTOR + "_get_action_handler_with_module_context",
        "ansible.plugins.action:ActionBase._configure_module",
    )
    # What an item leaves for the next, and when each keyword is rendered.
    relies_on = (
        *(_EXECUTOR + name for name in ("run", "_run_loop", "_execute", "_execute_internal")),
        *(_CONTEXT + name for name in ("start_loop", "_record_result", "build_loop_result")),
    )

    def __init__(self, is_vetted: Callable[[Any], bool]) -> None:
        self._is_vetted = is_vetted

    @around(_EXECUTOR + "run", "A loop's items run side by side where a variable asks for that")
    def run(self, run: Function, executor: Any) -> Any:
        is_wanted = executor._task.loop is not None and str(loop_items.variables(executor).get(VARIABLE, 1)) != "1"
        if not is_wanted or (scope := scopes.current()) is None:
            return run(executor)
        if scope.lane is Lane.THREAD:
            # Before the items are looked up, which may have an effect. Only a process with one job may fork.
            scope.hand_back(Lane.PERSISTENT)
        from ansible_myelin._ansible.loops.item import ItemEnded, Says
        from ansible_myelin._ansible.loops.loop import LoopEnded

        loops: list[Loop] = []
        undo, job = self.apply(self.running_loop, executor, executor, loops), os.getpid()
        try:
            result = run(executor)
            if loops and loops[0].item:
                loops[0].item.end(Says.TASK_RESULT, result)
            return result
        except ItemEnded:
            assert loops[0].item is not None
            loops[0].item.end(Says.ITEM_RESULT, loops[0].item.result)
        except LoopEnded as ending:
            return ending.args[0]
        finally:
            if os.getpid() != job:
                # Whatever has gone wrong, an item's process must not go on as if it were the job.
                os._exit(1)
            undo()

    @on_instance(_EXECUTOR + "_run_loop", "The loop ends when its items' processes have")
    def running_loop(self, run: Function, executor: Any, loops: "list[Loop]") -> Function:
        def run_side_by_side(items: list[Any]) -> Any:
            from ansible_myelin._ansible.loops.loop import Loop

            if (forks := min(_forks(executor), len(items))) == 1:
                return run(items)
            loops.append(loop := Loop(executor, forks, self._is_vetted, self._prepare_item))
            with contextlib.ExitStack() as undoing:
                undoing.callback(self.apply(self.executing, executor, loop))
                undoing.callback(self.apply(self.making_action, executor, loop))
                return loop.run_loop(run, items)

        return run_side_by_side

    @on_instance(_EXECUTOR + "_execute", "The job goes on to the next item, and an item's process stops there")
    def executing(self, execute: Function, loop: "Loop") -> Function:
        return functools.partial(loop.execute, execute)

    @on_instance(_EXECUTOR + "_get_action_handler_with_module_context", "The job forks once an item has its action")
    def making_action(self, make: Function, loop: "Loop") -> Function:
        return functools.partial(loop.make_action, make)

    # In an item's process, which never undoes them.

    def _prepare_item(self, loop: "Loop") -> None:
        assert loop.item is not None
        self.apply(self.building_module, ActionBase, loop.item.note_under_way)
        if hasattr(connection := loop.executor._connection, "_bare_run"):
            self.apply(self.running_ssh, connection, connection, loop.name)

    @on_instance(
        "ansible.plugins.action:ActionBase._configure_module", "Later items wait for the first one's discovery"
    )
    def building_module(self, build: Function, tell: Callable[[], None]) -> Function:
        def build_and_tell(*args: Any, **kwargs: Any) -> Any:
            built = build(*args, **kwargs)
            tell()
            return built

        return build_and_tell

    @on_instance("ansible.plugins.connection.ssh:Connection._bare_run", "Items keep within sshd's default limits")
    def running_ssh(self, run: Function, connection: Any, loop_name: str) -> Function:
        from ansible_myelin._ansible.loops import ssh

        def run_in_turn(command: list[bytes], *args: Any, **kwargs: Any) -> Any:
            with ssh.seated(connection, command, loop_name) as seated:
                return run(seated, *args, **kwargs)

        return run_in_turn
