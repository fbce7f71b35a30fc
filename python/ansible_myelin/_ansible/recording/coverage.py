"""How much of a playbook a run has covered."""

import contextlib
import io
from collections.abc import Iterator
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.playbook.block import Block


class Coverage:
    """Plays and tasks go by their `_uuid`, which Ansible's copies keep."""

    def __init__(self) -> None:
        self.plays: list[Any] = []
        self.current_play = ""
        self.plays_without_hosts: set[str] = set()
        self.skipped_by_check_mode = 0
        self._reached_tasks: set[str] = set()
        self._reached_hosts: set[str] = set()
        self._ran: dict[str, set[str]] = {"plays": set(), "tasks": set(), "hosts": set()}

    def note_result(self, task: Any, host: str, status: str) -> None:
        self._reached_tasks.add(task._uuid)
        self._reached_hosts.add(host)
        if status not in ("skipped", "unreachable"):
            self._ran["plays"].add(self.current_play)
            self._ran["tasks"].add(task._uuid)
            self._ran["hosts"].add(host)

    def figures(self) -> dict[str, Any]:
        """Call it after the run, whose files and variables it could otherwise change."""
        tasks, hosts = set(self._reached_tasks), set(self._reached_hosts)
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
