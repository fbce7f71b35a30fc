"""Other tools' changes to Ansible's code, which a kept worker must not bypass."""

import sys
from types import FunctionType
from typing import Any

from ansible.executor.process import worker
from jinja2.defaults import DEFAULT_NAMESPACE
from jinja2.filters import FILTERS
from jinja2.tests import TESTS

from ansible_myelin._ansible.common.code import is_code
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
# Every environment starts with these.
JINJA_TABLES: tuple[dict[str, Any], ...] = (DEFAULT_NAMESPACE, FILTERS, TESTS)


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
    """The modules of other tools that have patched a class that jobs run through, or added to Jinja's own tables."""
    classes = (getattr(sys.modules.get(module), name, None) for module, name in _IN_JOBS)
    tables = (*(vars(kind) for kind in classes if kind), *JINJA_TABLES)
    methods = (method for table in tables for method in table.values())
    return {
        stranger
        for method in methods
        if is_code(method) and not isinstance(method, type) and (stranger := targets.stranger_in(method))
    }
