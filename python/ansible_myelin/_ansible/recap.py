"""Tells the agent when a playbook starts and what its recap is, without adding to the user's callbacks."""

from collections.abc import Callable
from typing import Any

from ansible_myelin._wrapping import Function, around

_OnRecap = Callable[[dict[str, dict[str, int]]], object]

# The names that PLAY RECAP prints, where Ansible's own differ.
_PRINTED_NAMES = {"failures": "failed"}


def follow_playbooks(on_start: Callable[[], object], on_recap: _OnRecap) -> None:
    from ansible.executor.task_queue_manager import TaskQueueManager

    @around(TaskQueueManager, "send_callback")
    def observe(send_callback: Function, self: Any, method_name: str, *args: Any, **kwargs: Any) -> Any:
        if method_name == "v2_playbook_on_start":
            on_start()
        elif method_name == "v2_playbook_on_stats":
            on_recap(_recap(*args))
        return send_callback(self, method_name, *args, **kwargs)


def _recap(stats: Any) -> dict[str, dict[str, int]]:
    return {
        str(host): {_PRINTED_NAMES.get(name, name): count for name, count in stats.summarize(host).items()}
        for host in sorted(stats.processed)
    }
