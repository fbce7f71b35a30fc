"""One loop of one job. Each method stands around one of `TaskExecutor`'s, in the job and in its items' processes."""

import contextlib
import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ansible.utils.display import Display

from ansible_myelin import _native
from ansible_myelin._ansible.compat import features, loop_items
from ansible_myelin._ansible.loops import dependence
from ansible_myelin._ansible.loops.item import Item, ItemEnded, Says, send_through
from ansible_myelin._ansible.loops.processes import Forked, Processes
from ansible_myelin._ansible.loops.templates import built_in_name
from ansible_myelin._ansible.protocol.results import WorkerQueue
from ansible_myelin._insight import transports
from ansible_myelin._insight.loops import InOrder, LoopRecord
from ansible_myelin._patching import Function
from ansible_myelin._pool import children, limits
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.jobs import Lane

_display = Display()
_WITHOUT_MODULES = ("raw", "script")


class LoopEnded(BaseException):
    """Takes the job out of upstream's loop, with the result that an item's process has for the whole task."""


class _LeftToFork(BaseException):
    """Takes the job out of an item that a fork is finishing."""


@dataclass
class _Placeholder:
    """The failure that upstream's loop is given for a forked item. It stays the result if that process dies."""

    result: Any = None
    # What the loop then sent, which is held back.
    messages: list[bytes] = field(default_factory=list)
    callbacks: list[tuple[Any, ...]] = field(default_factory=list)


def _would_reuse_connection(earlier: Any, later: Any) -> bool:
    context = later._play_context
    is_same_host = earlier._play_context.remote_addr == context.remote_addr
    return bool(is_same_host and earlier._connection.matches_name([context.connection]))


class Loop:
    def __init__(
        self, executor: Any, forks: int, is_vetted: Callable[[Any], bool], prepare_item: Callable[["Loop"], None]
    ) -> None:
        self.executor = executor
        self._forks, self._is_vetted, self._prepare_item = forks, is_vetted, prepare_item
        # Set only in an item's process.
        self.item: Item | None = None
        self.name = secrets.token_hex(8)
        self._queue = executor._final_q
        self._processes = Processes(self._queue.send, self._take_result)
        self._position = -1
        self._placeholders: dict[int, _Placeholder] = {}
        # The placeholder that upstream's loop is busy with.
        self._holding: _Placeholder | None = None
        self._in_order: InOrder | None = None
        self._is_reported = False
        self._limit: str | None = None
        # The item that finds the interpreter for all, until one has.
        self._first: Forked | None = None
        self._is_under_way = False
        self._last_action: Any = None
        self._task_results: dict[int, Any] = {}
        self._missed_facts = False

    def run_loop(self, run: Function, items: list[Any]) -> Any:
        task = self.executor._task
        self._dependence = dependence.Dependence(task, items, loop_items.variables(self.executor), self._is_vetted)
        self._task, self._last = task, len(items) - 1
        try:
            with self._output_in_order():
                try:
                    returned = run(items)
                except Exception:
                    self._finish()
                    raise
                if self.item:
                    raise ItemEnded
                self._finish()
        finally:
            if not self.item:
                self._processes.close()
        return loop_items.outcome(returned)

    def execute(self, execute: Function, *args: Any, **kwargs: Any) -> Any:
        if self.item:
            raise ItemEnded
        self._holding = None
        self._position += 1
        if self._position == 0:
            # Only now has the loop rendered these.
            self._in_order = dependence.objection_to_keywords(self._task)
        elif self._in_order:
            # No sooner, since a job that has sent anything can no longer move to another lane.
            self._report()
        else:
            self._wait_for_turn()
        try:
            result = execute(*args, **kwargs)
        except _LeftToFork:
            self._holding = self._placeholders[self._position] = _Placeholder()
            self._holding.result = loop_items.record_failure(self.executor._task)
            return self._holding.result
        if self.item:
            self.item.result = result
        return result

    def make_action(self, make: Function, *args: Any, **kwargs: Any) -> Any:
        made = make(*args, **kwargs)
        if not self.item and not self._in_order:
            self._in_order = self._dependence.objection(made[0]) or self._fork(made[0])
            if self._in_order:
                self._processes.wait_for_all()
                self._end_if_an_item_says_so()
        return made

    def _fork(self, action: Any) -> InOrder | None:
        """Returns in the new process, and in the job only if there is none."""
        scope = scopes.required()
        if scope.lane is Lane.THREAD:
            # It had an effect before it could move.
            return InOrder.NO_PROCESS
        scope.note_effect()
        scope.note_wait()
        if self._last_action is None:
            # Or each item's process would do this work again.
            features.run_samples(self.executor._loader)
        while True:
            try:
                forked = self._processes.fork(self._position)
                break
            except OSError as error:
                if not (running := len(self._processes)):
                    return InOrder.NO_PROCESS
                self._forks, self._limit = running, limits.cause_of(error)
                while len(self._processes) == running:
                    self._processes.wait()
        last, self._last_action = self._last_action, action
        if isinstance(forked, _native.Writer):
            self.item = Item(forked, self.executor, self._is_under_way and _would_reuse_connection(last, action))
            self._prepare_item(self)
            return None
        if not self._is_under_way and built_in_name(action._original_path) not in _WITHOUT_MODULES:
            self._first = forked
        raise _LeftToFork

    def _wait_for_turn(self) -> None:
        processes = self._processes
        processes.wait(0)
        while self._first and self._first.status is None and Says.UNDER_WAY not in self._first.said:
            processes.wait()
        if self._first and Says.UNDER_WAY in self._first.said:
            self._learn(self._first.said[Says.UNDER_WAY])
            self._is_under_way = True
        self._first = None
        while len(processes) >= self._forks:
            processes.wait()
        while processes and (limit := processes.limit()):
            self._limit = limit
            processes.wait()
        self._warn_of_limit()
        self._end_if_an_item_says_so()

    def _warn_of_limit(self) -> None:
        if self._limit:
            # The controller shows each text once.
            _display.warning(f"Myelin runs fewer items at once than myelin_loop_forks asks, because of {self._limit}.")
            self._limit = None

    def _learn(self, interpreters: dict[str, Any]) -> None:
        if interpreters:
            loop_items.variables(self.executor).setdefault("ansible_facts", {}).update(interpreters)

    def _take_result(self, forked: Forked) -> None:
        placeholder = self._placeholders.pop(forked.position)
        if not (said := forked.said.get(Says.ITEM_RESULT) or forked.said.get(Says.TASK_RESULT)):
            self._fail(forked, placeholder)
            return
        result, interpreters, transport = said
        self._learn(interpreters)
        transports.note(transport)
        if Says.TASK_RESULT in forked.said:
            self._task_results[forked.position] = result
        else:
            self._missed_facts |= forked.position < self._last and self._dependence.missed(loop_items.facts_in(result))
            loop_items.replace_result(forked.position, placeholder.result, result)

    def _fail(self, forked: Forked, placeholder: _Placeholder) -> None:
        assert forked.status is not None
        ending = children.describe_exit(forked.status)
        message = f"Process {forked.child.pid}, which ran this item, {ending}. The item was not run again."
        loop_items.explain_failure(
            placeholder.result, [each for call in placeholder.callbacks for each in call], message
        )
        forked.output += placeholder.messages
        for call in placeholder.callbacks:
            WorkerQueue(forked.output.append, forked.output.append).send_callback(*call)

    def _end_if_an_item_says_so(self) -> None:
        if self._task_results:
            self._finish()

    def _finish(self) -> None:
        if self.item:
            return
        self._holding = None
        self._processes.wait_for_all()
        self._report()
        if self._missed_facts:
            _display.warning(
                f"An item of the task at {self._task.get_path()} set facts that the task reads, and later items did "
                "not see them. Set myelin_loop_forks to 1 for this task."
            )
        if self._task_results:
            raise LoopEnded(self._task_results[min(self._task_results)])

    def _report(self) -> None:
        if not self._is_reported and (self._in_order or self._processes.spans):
            self._is_reported = True
            self._queue.put(LoopRecord(self._in_order, self._processes.spans))

    @contextlib.contextmanager
    def _output_in_order(self) -> Iterator[None]:
        queue = WorkerQueue(self._put_message, self._put_message)
        send_callback, send_prompt = queue.send_callback, queue.send_prompt

        def hold_or_send(*call: Any) -> None:
            self._holding.callbacks.append(call) if self._holding else send_callback(*call)

        def prompt_in_turn(**prompt: Any) -> None:
            self._processes.wait_for_all()
            send_prompt(**prompt)

        queue.send_callback, queue.send_prompt = hold_or_send, prompt_in_turn
        send_through(queue, self.executor)
        try:
            yield
        finally:
            if not self.item:
                send_through(self._queue, self.executor)

    def _put_message(self, payload: bytes) -> None:
        (self._holding.messages.append if self._holding else self._processes.put_message)(payload)
