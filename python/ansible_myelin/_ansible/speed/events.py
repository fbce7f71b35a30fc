"""What the optimisations listen for, so that nothing else need know which of them exist."""

import collections
import contextvars
from collections.abc import Callable
from typing import Any, TypeVar

from ansible.plugins.loader import PluginLoader
from ansible.vars.manager import VariableManager

from ansible_myelin._pool import scope as scopes
from ansible_myelin._wrapping import Function, around


class Event(list[Callable[..., object]]):
    def __call__(self, *args: Any) -> None:
        for listener in self:
            listener(*args)


# A plugin path was added, or a plugin file came, went or changed.
plugins_changed = Event()
# In the controller, given the strategy as a play or a batch begins, and None as it ends.
play_changed = Event()
# In the controller, when the task that it is making variables for is not the last one.
next_task = Event()
# In the controller, before it forks a generation of workers. Given the variable manager and the batch's hosts.
before_forking = Event()
# In a new worker, before its first job.
after_forking = Event()
# In the controller and in other workers, when a worker has worked something out. Given a key and bytes.
lesson = Event()

# The host whose variables are being made, or "" for none; None outside `get_vars`.
variables_for: contextvars.ContextVar[str | None] = contextvars.ContextVar("myelin_variables_for", default=None)
# How often each optimisation has saved work in this process.
hits: collections.Counter[str] = collections.Counter()
# The audit's check of a cached value, given the optimisation's name, the value, and a way to ask upstream.
verify: Callable[[str, object, Callable[[], object]], None] | None = None
# Set while the audit asks upstream.
is_bypassed = contextvars.ContextVar("myelin_is_bypassed", default=False)

_Value = TypeVar("_Value")


def hit(name: str, value: _Value, ask_upstream: Callable[[], _Value]) -> _Value:
    """Every cached value is returned through this."""
    if verify:
        if is_bypassed.get():
            return ask_upstream()
        verify(name, value, ask_upstream)
    hits[name] += 1
    return value


def install() -> None:
    last_task = None

    @around(PluginLoader, "_clear_caches")
    def _(clear: Function, loader: Any) -> None:
        clear(loader)
        plugins_changed()

    @around(VariableManager, "get_vars")
    def _(get_vars: Function, *args: Any, **kwargs: Any) -> Any:
        nonlocal last_task
        host, task = kwargs.get("host"), kwargs.get("task")
        if task is not None and task._uuid != last_task and scopes.current() is None:
            last_task = task._uuid
            next_task()
        token = variables_for.set(host.name if host else "")
        try:
            return get_vars(*args, **kwargs)
        finally:
            variables_for.reset(token)
