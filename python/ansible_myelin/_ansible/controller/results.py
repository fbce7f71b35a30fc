"""Opening what a worker sent, or making a failure for a job that sent no result."""

from typing import Any

from ansible.errors import AnsibleError
from ansible.module_utils.parsing.convert_bool import boolean

from ansible_myelin._ansible.common import clones, deferred
from ansible_myelin._ansible.compat import features
from ansible_myelin._ansible.controller.handle import JobHandle
from ansible_myelin._ansible.protocol.results import Codec
from ansible_myelin._pool.companions import CompanionWanted, companions
from ansible_myelin._pool.jobs import Verdict


def read(handle: JobHandle | None, payload: bytes | None, verdict: Verdict | None) -> Any:
    """The message for the strategy, if there is one. A job's last message is always a result."""
    message = None
    if payload is not None:
        try:
            message = Codec(payload).get()
        except Exception as error:
            # Unpickling runs the code of whatever class a plugin put in the result.
            if handle:
                handle.unreadable = f"{type(error).__name__}: {error}"
    if isinstance(message, CompanionWanted):
        companions.on_wanted()
        return None
    if handle is None or verdict is None:
        return message
    where = f"process {handle.worker_pid}, which ran the task '{handle.task_name}' on host '{handle.host_name}'"
    if handle.unreadable:
        return _failure(handle, f"A result from {where}, could not be unpickled: {handle.unreadable}")
    if payload is None:
        ending = verdict.failure or "ended without a result"
        return _failure(handle, f"A worker was found in a dead state: {where}, {ending}. The task was not run again.")
    return message


def _failure(handle: JobHandle, text: str) -> Any:
    given = handle.arguments | {"task_vars": deferred.real(handle.arguments["task_vars"])}
    task = clones.of_object(given["task"])
    task.squash()
    for keyword in ("ignore_errors", "ignore_unreachable", "run_once"):
        # The worker would have rendered these, and the strategy acts on them.
        try:
            value = features.template(getattr(task, keyword), given["loader"], given["task_vars"])
            setattr(task, keyword, boolean(value, strict=False))
        except AnsibleError:
            setattr(task, keyword, False)
    codec = Codec()
    features.send_failure(codec, given["host"], task, given["task_vars"], text)
    return codec.get()
