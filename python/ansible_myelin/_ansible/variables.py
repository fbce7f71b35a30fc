"""Where a job's variables are made: the one wrapper of `VariableManager.get_vars`, in the controller and in workers."""

import functools
from typing import Any

from ansible_myelin._ansible.common import deferred, events
from ansible_myelin._ansible.common.deferred import DeferredVariables
from ansible_myelin._ansible.controller.variables import VariableRecorder
from ansible_myelin._ansible.speed.deferral import Deferral
from ansible_myelin._ansible.speed.layers import Layers
from ansible_myelin._ansible.worker import shared_values
from ansible_myelin._patching import Function, Need, PatchSet, Process, around, register
from ansible_myelin._pool import scope as scopes


class Variables(PatchSet):
    name = "variables"
    need = Need.EVERYTHING
    processes = Process.CONTROLLER | Process.WORKER

    def __init__(self, recorder: VariableRecorder) -> None:
        self._recorder = recorder
        self._last_task = None

    @around(
        "ansible.vars.manager:VariableManager.get_vars(play, host, task, _hosts, _hosts_all)",
        "A job's variables are made in its worker, from the sources that the controller had",
    )
    def get_vars(self, upstream: Function, manager: Any, *args: Any, **kwargs: Any) -> Any:
        make = functools.partial(_make, upstream, manager, args, kwargs)

        # In a job: its own variables, or another host's. Later jobs share their values, which must not change.
        if scopes.current() is not None:
            variables = make()
            if watch := shared_values.current():
                watch.add_variables(variables, kwargs)
            return variables

        if (task := kwargs.get("task")) is not None and task._uuid != self._last_task:
            self._last_task = task._uuid
            events.next_task()

        # In the controller, for its own use or a plugin's.
        if not (deferred.is_for_a_job(args, kwargs) and self._recorder in register.installed):
            with self._recorder.paused():
                return make()

        # In the controller, for a job that the strategy is about to queue.
        deferral = register.find(Deferral)
        may_defer = deferral and deferral.may_defer(manager, kwargs)
        return self._recorder.record(manager, kwargs, (lambda: DeferredVariables(make)) if may_defer else make)


def _make(upstream: Function, manager: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    host = kwargs.get("host")
    token = events.variables_for.set(host.name if host else "")
    try:
        layers = register.find(Layers)
        return layers.make(upstream, manager, args, kwargs) if layers else upstream(manager, *args, **kwargs)
    finally:
        events.variables_for.reset(token)
