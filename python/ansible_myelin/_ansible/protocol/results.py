"""Ansible's messages as bytes. Upstream's FinalQueue still builds and opens them."""

import pickle
from collections.abc import Callable
from multiprocessing.queues import SimpleQueue
from multiprocessing.reduction import ForkingPickler
from typing import Any

from ansible.executor.task_queue_manager import FinalQueue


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


class Codec(FinalQueue, _Transport):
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
