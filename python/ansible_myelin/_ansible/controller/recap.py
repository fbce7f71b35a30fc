"""Tells the agent when a playbook starts and what its recap is, without adding to the user's callbacks."""

from collections.abc import Callable
from typing import Any

from ansible_myelin._patching import Function, Need, PatchSet, Process, around

_OnRecap = Callable[[dict[str, dict[str, int]]], object]

# The names that PLAY RECAP prints, where Ansible's own differ.
_PRINTED_NAMES = {"failures": "failed"}


class RecapObserver(PatchSet):
    name = "agent"
    need = Need.EVERYTHING
    processes = Process.CONTROLLER

    def __init__(self, on_start: Callable[[], object], on_recap: _OnRecap) -> None:
        self._on_start, self._on_recap = on_start, on_recap

    @around(
        "ansible.executor.task_queue_manager:TaskQueueManager.send_callback(method_name)",
        "`myelin agent` hears of the recap",
    )
    def observe(self, send_callback: Function, tqm: Any, method_name: str, *args: Any, **kwargs: Any) -> Any:
        if method_name == "v2_playbook_on_start":
            self._on_start()
        elif method_name == "v2_playbook_on_stats":
            self._on_recap(_recap(*args))
        return send_callback(tqm, method_name, *args, **kwargs)


def _recap(stats: Any) -> dict[str, dict[str, int]]:
    return {
        str(host): {_PRINTED_NAMES.get(name, name): count for name, count in stats.summarize(host).items()}
        for host in sorted(stats.processed)
    }
