"""Where each release keeps a loop's variables and results. From 2.21 they are in the task's context, and no dicts."""

import importlib
from typing import Any

from ansible.errors import AnsibleError

from ansible_myelin._ansible.compat import features


def _module(name: str) -> Any:
    return importlib.import_module(f"ansible.{name}")


_tasks = _module("_internal._task") if features.HAS_UNIFIED_RESULTS else None
_trust = _module("_internal._datatag._tags").TrustedAsTemplate if features.HAS_DATA_TAGS else None
_encrypted = _module("parsing.vault").EncryptedString if features.HAS_DATA_TAGS else ()


def variables(executor: Any) -> dict[str, Any]:
    found: dict[str, Any] = _tasks.TaskContext.current().task_vars if _tasks else executor._job_vars
    return found


def renderable_text(value: object) -> str | None:
    """The text of a value, unless Ansible would never take that for a template."""
    if _trust and isinstance(value, _encrypted) and _trust.is_tagged_on(value):
        try:
            return str(value)
        except AnsibleError:
            return None
    if not isinstance(value, str):
        return None
    return value if (_trust.is_tagged_on(value) if _trust else not hasattr(value, "__UNSAFE__")) else None


def registered(task: Any) -> dict[str, Any]:
    """The names that a task registers, each with its expression if it has one."""
    return dict(task.register or {}) if _tasks else dict.fromkeys(filter(None, [task.register]))


def record_failure(task: Any) -> Any:
    """A failed result for the present item, as `TaskExecutor._execute` would give it."""
    if not _tasks:
        return {"failed": True, "changed": False, "msg": "", "_ansible_no_log": bool(task.no_log)}
    with _tasks.UnifiedTaskResult.create_and_record() as result:
        result.failed, result.no_log = True, bool(task.no_log)
    return result


def explain_failure(result: Any, callback_arguments: list[Any], message: str) -> None:
    """Give such a result its message, after the loop has made a callback of it."""
    if _tasks:
        result.msg = message
        return
    copies = (getattr(each, "_return_data" if _trust else "_result", {}) for each in callback_arguments)
    for each in (result, *copies):
        each["msg"] = message


def replace_result(index: int, old: Any, new: Any) -> None:
    """Wherever the loop has put `old`. The description of the loop is kept, since it shares the list of all items."""
    if _tasks:
        new.loop_extended = old.loop_extended
        _tasks.TaskContext.current()._raw_loop_results[index] = new
    else:
        new |= {name: old[name] for name in ("ansible_loop",) if name in old}
        old.clear()
        old.update(new)


def outcome(returned: Any) -> Any:
    """What `TaskExecutor._run_loop` returned, now that results have been replaced."""
    return _tasks.TaskContext.current().build_loop_result() if _tasks else returned


def facts_in(result: Any) -> list[str]:
    facts = result.ansible_facts if _tasks else result.get("ansible_facts")
    return list(facts) if isinstance(facts, dict) else []
