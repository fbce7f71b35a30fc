"""Running a job through upstream's own WorkerProcess code, in a process that Myelin started."""

import multiprocessing
import os
import pickle
from typing import IO, Any

from ansible.errors import AnsibleError
from ansible.executor.process.worker import WorkerProcess

from ansible_myelin._ansible.compat import features
from ansible_myelin._ansible.protocol.results import WorkerQueue
from ansible_myelin._patching import Function, Need, PatchSet, Process, around
from ansible_myelin._pool import children
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.jobs import Lane
from ansible_myelin._pool.worker.port import Port


class _Answers:
    """Where a job waits for the answer to its prompt."""

    def __init__(self, port: Port) -> None:
        self._port = port

    def get(self) -> Any:
        if self._port.lane is Lane.THREAD:
            raise AnsibleError("This task cannot prompt under process_model = threading. Use process_model = pool.")
        answer = pickle.loads(self._port.get_reply())
        if isinstance(answer, AnsibleError):
            raise answer
        return answer


class StandIn(WorkerProcess):
    """Has a WorkerProcess's attributes, without the semaphores that its constructor would make."""

    def __init__(self, attributes: dict[str, Any]) -> None:
        self.__dict__.update(attributes)

    def __repr__(self) -> str:
        # `Process.__repr__` needs attributes that this lacks. `signal.signal` calls it when it replaces a handler that
        # is one of our methods.
        return f"<WorkerProcess pid={self.pid}>"

    @property
    def pid(self) -> int:
        return os.getpid()


def _input_for_plugins() -> IO[str]:
    return os.fdopen(os.dup(0)) if os.isatty(0) else open(os.devnull)


def prepare_process(arguments: dict[str, Any], port: Port) -> dict[str, Any]:
    """Set up a new worker, and give the attributes of a StandIn for the job that it was forked for."""
    attributes = {f"_{name}": value for name, value in arguments.items()}
    attributes.update(
        _final_q=WorkerQueue(port.put_message, port.put_result),
        worker_id=arguments["worker_id"],
        worker_queue=_Answers(port),
    )
    arguments["loader"]._tempfiles = set()
    if not features.DETACHES_WORKERS:
        attributes["_new_stdin"] = _input_for_plugins()
        children.leave_process_group()
    Timeouts().install()
    InventoryTurns(port).install()
    return attributes


class Timeouts(PatchSet):
    name = "timeouts"
    need = Need.EVERYTHING
    processes = Process.WORKER

    def __init__(self) -> None:
        self._is_armed = False

    @around("signal:alarm", "A timeout is reported as an ordinary failure, but its exception may have landed anywhere")
    def note_timeout(self, alarm: Function, seconds: int) -> Any:
        remaining = alarm(seconds)
        if self._is_armed and not remaining and (scope := scopes.current()):
            scope.timed_out = True
        self._is_armed = bool(seconds)
        return remaining


class InventoryTurns(PatchSet):
    """Forks that do equal work all begin before the first of them edits the inventory, and edit it in that order."""

    name = "inventory_turns"
    need = Need.EVERYTHING
    processes = Process.WORKER
    releases = features.WITH_INVENTORY_RPC

    def __init__(self, port: Port) -> None:
        self._port = port

    @around("ansible._internal._worker._inventory_rpc:InventoryRPC.get_client", "Hosts edit the inventory in order")
    def await_turn(self, connect: Function, *_: Any) -> Any:
        self._port.await_turn()
        return connect()


def run_as_stock(arguments: dict[str, Any], port: Port) -> None:
    # As in stock, it is what a plugin gets from `multiprocessing`.
    worker: Any = multiprocessing.current_process()
    worker.__class__, worker.name = StandIn, f"WorkerProcess-{scopes.required().ticket}"
    vars(worker).update(prepare_process(arguments, port))
    worker.run()
