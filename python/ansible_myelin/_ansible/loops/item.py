"""An item's process: a fork of its job, which finishes that one item."""

import enum
import os
from typing import Any, NoReturn

from ansible.utils.display import Display

from ansible_myelin import _native
from ansible_myelin._ansible.compat import loop_items
from ansible_myelin._ansible.loops.dependence import INTERPRETER_FACT
from ansible_myelin._ansible.protocol import results
from ansible_myelin._insight import transports
from ansible_myelin._pool import children, items
from ansible_myelin._pool import scope as scopes


class Says(enum.IntEnum):
    # For the controller.
    MESSAGE = 1
    # It needs no more discovery, with the interpreters that are known.
    UNDER_WAY = 2
    ITEM_RESULT = 3
    # An error has ended the loop, as any does before 2.19.
    TASK_RESULT = 4


class ItemEnded(BaseException):
    """Takes an item's process out of upstream's loop."""


def send_through(queue: results.WorkerQueue, executor: Any) -> None:
    executor._final_q = queue
    Display().set_queue(queue)


class Item:
    def __init__(self, writer: _native.Writer, executor: Any, follows_on_connection: bool) -> None:
        self._writer, self._executor = writer, executor
        self.follows_on_connection = follows_on_connection
        self._since = _native.process_clock()
        self._is_under_way = False
        self.result: Any = None
        items.current = self
        children.leave_process_group()
        _native.mark_busy(self._since)
        # The channel to the controller, the decrypted files and the last actions so far all stay the job's.
        self._scope = scopes.required()
        self._scope.at_end, self._scope.before_wait = [], []
        executor._loader._tempfiles = set()
        send_through(results.WorkerQueue(self._put_message, self._put_message), executor)

    def _put_message(self, payload: bytes) -> None:
        self._writer._send(Says.MESSAGE, payload)

    def note_under_way(self) -> None:
        if not self._is_under_way:
            self._is_under_way = True
            self._writer._send(Says.UNDER_WAY, results.dumps(self._interpreters()))

    def _interpreters(self) -> dict[str, Any]:
        facts = loop_items.variables(self._executor).get("ansible_facts") or {}
        return {name: value for name, value in facts.items() if str(name).startswith(INTERPRETER_FACT)}

    def end(self, kind: Says, result: Any) -> NoReturn:
        self._writer._send(
            kind, results.dumps((result, self._interpreters(), self._scope.note(transports.Use).transport))
        )
        if self._scope.timed_out:
            # Upstream abandons the command that took too long, and leaves it running.
            _native.end_descendants([(os.getpid(), self._since)])
        self._executor._loader.cleanup_all_tmp_files()
        for action in reversed(self._scope.at_end):
            action()
        os._exit(0)
