"""Other tools' changes to Ansible's code, which a kept worker must not bypass."""

import gc
import sys
from types import FunctionType
from typing import Any

from ansible.executor.process import worker

from ansible_myelin import _native
from ansible_myelin._patching import targets

# What a forked job calls in its own process. The rest belongs to a process that Myelin does not make.
_IN_THE_WORKER = frozenset({"run", "_run", "_detach", "_term", "_hard_exit", "_clean_up"})
_IN_JOBS = (
    ("ansible.executor.task_executor", "TaskExecutor"),
    ("ansible.vars.manager", "VariableManager"),
    ("ansible.vars.hostvars", "HostVars"),
    ("ansible.parsing.dataloader", "DataLoader"),
    ("ansible.playbook.play_context", "PlayContext"),
    ("ansible.template", "Templar"),
    ("ansible._internal._templating._engine", "TemplateEngine"),
    ("ansible.plugins.action", "ActionBase"),
    ("ansible.plugins.connection", "ConnectionBase"),
    ("ansible.plugins.connection.local", "Connection"),
    ("ansible.plugins.connection.ssh", "Connection"),
    ("ansible.plugins.lookup", "LookupBase"),
)
_PACKAGES = ("ansible.", "ansible_mitogen", "jinja2", "mitogen")


def _is_upstreams(method: Any) -> bool:
    """A wrapper can borrow a function's name and module, but not its globals."""
    if type(method) is not FunctionType:
        return False
    if method.__globals__.get("__name__") == "ansible_mitogen.strategy":
        return _is_upstreams(method.__globals__.get("worker__run"))
    return method.__globals__ is vars(worker)


def patched_methods() -> list[str]:
    own = vars(worker)
    return [
        name
        for name, method in vars(worker.WorkerProcess).items()
        # This runs for each job, so the usual answer comes without a call.
        if (method.__globals__ is not own if type(method) is FunctionType else hasattr(method, "__get__"))
        and not _is_upstreams(method)
    ]


def needing_stock_workers() -> list[str]:
    return [name for name in patched_methods() if name not in _IN_THE_WORKER]


def in_jobs() -> set[str]:
    """The modules of other tools that have patched a class that jobs run through."""
    classes = (getattr(sys.modules.get(module), name, None) for module, name in _IN_JOBS)
    methods = (method for kind in classes if kind for method in vars(kind).values())
    return {
        stranger
        for method in methods
        if _is_code(method) and not isinstance(method, type) and (stranger := targets.stranger_in(method))
    }


def _is_code(value: Any) -> bool:
    return callable(value) or isinstance(value, staticmethod | classmethod | property)


class Code:
    """The functions and classes of Ansible, Jinja and Mitogen, as they are now."""

    def __init__(self) -> None:
        modules = [vars(module) for name, module in list(sys.modules.items()) if name.startswith(_PACKAGES)]
        classes = {value for module in modules for value in list(module.values()) if issubclass(type(value), type)}
        classes = {kind for kind in classes if str(kind.__module__).startswith(_PACKAGES)}
        # The only referent of a class's read-only view is the dict behind it.
        namespaces = modules + [gc.get_referents(vars(kind))[0] for kind in classes]
        self._namespaces = [(each, _code_in(each)) for each in namespaces]
        self._snapshots = list(map(_shallow, namespaces))

    def unchanged(self) -> bool:
        if all(map(_native.Snapshot.unchanged, self._snapshots)):
            return True
        for index, (namespace, code) in enumerate(self._namespaces):
            if not self._snapshots[index].unchanged():
                now = _code_in(namespace)
                if now.keys() != code.keys() or any(now[name] is not code[name] for name in now):
                    return False
                self._snapshots[index] = _shallow(namespace)
        return True


def _shallow(namespace: dict[str, Any]) -> _native.Snapshot:
    return _native.Snapshot.of_top_levels([namespace])


def _code_in(namespace: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in list(namespace.items()) if _is_code(value)}
