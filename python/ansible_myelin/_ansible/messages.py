"""Ansible's messages on Myelin's channels. Upstream's FinalQueue still builds and opens them."""

import pickle
from collections.abc import Callable
from multiprocessing.queues import SimpleQueue
from multiprocessing.reduction import ForkingPickler
from typing import TYPE_CHECKING, Any

from ansible.errors import AnsibleError
from ansible.executor.task_queue_manager import FinalQueue
from ansible.module_utils.parsing.convert_bool import boolean

from ansible_myelin._ansible import clones, deferred, features
from ansible_myelin._pool.jobs import Verdict

if TYPE_CHECKING:
    from ansible_myelin._ansible.handle import JobHandle


def dumps(message: Any) -> bytes:
    return bytes(ForkingPickler.dumps(message, 5))


class _Transport(SimpleQueue):  # type: ignore[type-arg]
    """Comes after FinalQueue in the method order, where the pipe used to be."""

    payload = b""

    def put(self, obj: Any) -> None:
        self.send(dumps(obj))

    def get(self) -> Any:
        return pickle.loads(self.payload)

    def send(self, payload: bytes) -> None:
        self.payload = payload


class _Codec(FinalQueue, _Transport):
    def __init__(self, payload: bytes = b"") -> None:
        self.payload = payload


class _Sender(FinalQueue, _Transport):
    def __init__(self, send: Callable[[bytes], None]) -> None:
        self.send = send  # type: ignore[assignment,method-assign]


class WorkerQueue(_Sender):
    """What a job sends its output, its callbacks and its result to."""

    def __init__(self, put_message: Callable[[bytes], None], put_result: Callable[[bytes], None]) -> None:
        super().__init__(put_message)
        self.send_task_result = _Sender(put_result).send_task_result


def read(handle: "JobHandle | None", payload: bytes | None, verdict: Verdict | None) -> Any:
    """The message for the strategy, if there is one. A job's last message is always a result."""
    message = None
    if payload is not None:
        try:
            message = _Codec(payload).get()
        except Exception as error:
            # Unpickling runs the code of whatever class a plugin put in the result.
            if handle:
                handle.unreadable = f"{type(error).__name__}: {error}"
    if handle is None or verdict is None:
        return message
    where = f"process {handle.worker_pid}, which ran the task '{handle.task_name}' on host '{handle.host_name}'"
    if handle.unreadable:
        return _failure(handle, f"A result from {where}, could not be unpickled: {handle.unreadable}")
    if payload is None:
        ending = verdict.failure or "ended without a result"
        return _failure(handle, f"A worker was found in a dead state: {where}, {ending}. The task was not run again.")
    return message


def _failure(handle: "JobHandle", text: str) -> Any:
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
    codec = _Codec()
    features.send_failure(codec, given["host"], task, given["task_vars"], text)
    return codec.get()
