"""How much of a playbook a run has covered."""

import contextlib
import io
import sys
import traceback
from collections.abc import Iterator
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.playbook.block import Block

from ansible_myelin._comparison.recording import Entry


class Coverage:
    """Plays and tasks go by their `_uuid`, which Ansible's copies keep."""

    def __init__(self) -> None:
        self.plays: list[Any] = []
        self.current_play = ""
        self.plays_without_hosts: set[str] = set()
        self.skipped_by_check_mode = 0
        self._reached_tasks: set[str] = set()
        self._failed_tasks: set[str] = set()
        self._included_tasks: set[str] = set()
        self._hosts: dict[str, set[str]] = {"reached": set(), "connected": set(), "unreachable": set()}
        self._ran: dict[str, set[str]] = {"plays": set(), "tasks": set(), "hosts": set()}

    def note_result(self, task: Any, entry: Entry) -> None:
        """Call it from a callback's method."""
        host = str(entry.host)
        self._reached_tasks.add(task._uuid)
        self._hosts["reached"].add(host)
        if entry.status == "unreachable":
            self._hosts["unreachable"].add(host)
        elif entry.status != "skipped":
            self._ran["plays"].add(self.current_play)
            self._ran["tasks"].add(task._uuid)
            self._ran["hosts"].add(host)
            if entry.is_from_target:
                self._hosts["connected"].add(host)
        if entry.status in ("failed", "unreachable") and task._uuid not in self._failed_tasks:
            self._failed_tasks.add(task._uuid)
            self._included_tasks.update(each._uuid for block in _blocks_of(host) for each in _tasks_in(block))

    def figures(self) -> dict[str, Any]:
        """Call it after the run, whose files and variables it could otherwise change."""
        tasks, hosts = self._reached_tasks | self._included_tasks, set(self._hosts["reached"])
        # What `debug` or `group_by` did for such a host says nothing about it.
        self._ran["hosts"] -= self._hosts["unreachable"] - self._hosts["connected"]
        empty_plays = 0
        # The run's stderr is compared, and Ansible may warn of a play that it never reached.
        with contextlib.redirect_stderr(io.StringIO()):
            for play in self.plays:
                blocks = [] if play._uuid in self.plays_without_hosts else _selected_blocks(play)
                if selected := {task._uuid for block in blocks for task in _tasks_in(block)}:
                    tasks |= selected
                    hosts.update(_hosts_of(play))
                elif play._uuid not in self._ran["plays"]:
                    empty_plays += 1
        totals = {"plays": len(self.plays), "tasks": len(tasks), "hosts": len(hosts)}
        return {
            **{name: {"ran": len(self._ran[name]), "total": total} for name, total in totals.items()},
            "empty_plays": empty_plays,
            "tasks_not_reached": len(tasks - self._reached_tasks),
            "skipped_by_check_mode": self.skipped_by_check_mode,
        }


def _blocks_of(host: str) -> Iterator[Any]:
    """With what the host has included so far, which only the strategy that is calling back knows."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()) if "iterator" in frame.f_code.co_varnames)
    if (frame := next(frames, None)) and (state := frame.f_locals["iterator"].host_states.get(host)):
        # The first gathers facts, and is there even if the play does not.
        yield from state._blocks[1:]
        while state := state.tasks_child_state or state.rescue_child_state or state.always_child_state:
            yield from state._blocks


def _selected_blocks(play: Any) -> list[Any]:
    """Those that `--list-tasks` would list."""
    blocks: list[Any] = play.compile()
    try:
        variables = play._variable_manager.get_vars(play=play)
        return [block.filter_tagged_tasks(variables) for block in blocks]
    except AnsibleError:
        # The run ended before it had made a variable or a file that this play needs.
        return blocks


def _tasks_in(block: Any) -> Iterator[Any]:
    """A task under `rescue` counts only once a host has reached it, as a handler does. `meta` gives no result."""
    for each in (*block.block, *block.always):
        if isinstance(each, Block):
            yield from _tasks_in(each)
        elif each.action not in constants._ACTION_META:
            yield each


def _hosts_of(play: Any) -> list[str]:
    try:
        return [host.name for host in play._variable_manager._inventory.get_hosts(play.hosts, ignore_restrictions=True)]
    except AnsibleError:
        # The pattern is a template, or names a group that the run had yet to make.
        return []
