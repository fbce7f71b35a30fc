"""As a container's first process, the controller gets only the signals that it has handlers for."""

from typing import Any

from ansible_myelin._patching import Function, Need, PatchSet, Process, around
from ansible_myelin._pool.controller import stop_signals


class FirstProcess(PatchSet):
    name = "first_process"
    need = Need.EVERYTHING
    processes = Process.CONTROLLER

    @around("ansible.executor.task_queue_manager:TaskQueueManager.__init__", "As pid 1, a stop signal stops the run")
    def obey_stop_signals(self, initialise: Function, *args: Any, **kwargs: Any) -> None:
        # Newer releases set their own handlers here.
        initialise(*args, **kwargs)
        stop_signals.obey_as_first_process()
