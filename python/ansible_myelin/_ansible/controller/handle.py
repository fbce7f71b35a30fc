"""What the strategy gets in place of a WorkerProcess: a handle on one job."""

import pickle
from typing import Any, Protocol

from ansible_myelin._ansible.common import deferred
from ansible_myelin._ansible.compat import features, support
from ansible_myelin._ansible.controller import lanes
from ansible_myelin._ansible.controller.pool import WorkerPool
from ansible_myelin._ansible.controller.variables import VariableSources
from ansible_myelin._ansible.protocol.job import Inherited
from ansible_myelin._pool.jobs import Assignment, Job, Lane
from ansible_myelin._pool.reasons import Reason


class _Session(Protocol):
    pool: WorkerPool

    def start(self, handle: "JobHandle") -> None: ...
    def note_poll(self) -> None: ...


class JobHandle(Job):
    # A dead worker fails its own task. Any other value here would abort the whole run.
    exitcode = None
    # Ansible would pass signals to this pid, and so to processes that a worker's earlier jobs left running.
    pid = None

    def __init__(self, session: _Session, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._session, self._pool = session, session.pool
        self.arguments = dict(zip(support.JOB_ARGUMENTS, args, strict=False), **kwargs)
        self._task = self.arguments["task"]
        self._host = self.arguments["host"]
        self.slot: int = self.arguments["worker_id"]
        self.kind = self._task._uuid
        self.is_running = False
        self.unreadable: str | None = None
        self.sources: VariableSources | Reason = Reason.VARIABLES_TOUCHED

    @property
    def host_name(self) -> str:
        return features.mask(str(self._host.name))

    @property
    def task_name(self) -> str:
        """As it was written: a rendered name could hold a secret."""
        source = self._task.get_ds()
        written = source.get("name") if isinstance(source, dict) else None
        # A name that is a vault value is no `str`, and making it one would decrypt it.
        name = str(written if isinstance(written, str) and written else self._task.action)
        return features.mask(f"{self._task._role.get_name()} : {name}" if self._task._role else name)

    @property
    def written_task(self) -> tuple[str, str, str | None, int | None]:
        file, _, line = self._task.get_path().rpartition(":")
        what = self.task_name, features.mask(str(self._task.action))
        return (*what, str(file), int(line)) if file and line.isdigit() else (*what, None, None)

    @property
    def is_no_log(self) -> bool:
        """Also true if `no_log` is a template, which may render as true."""
        return bool(self._task.no_log)

    # What the strategy calls.

    def start(self) -> None:
        self.sources = self._pool.recorder.take(self.arguments["task_vars"])
        self.waits = lanes.waits(self._task)
        self.is_ordered = self.waits is False
        self.takes_turns = lanes.edits_inventory_in_mid_job(self._task)
        self.is_running = True
        self._session.start(self)

    def is_alive(self) -> bool:
        if self.is_running:
            self._session.note_poll()
        return self.is_running

    def terminate(self) -> None:
        """The session has ended every job by the time that Ansible would call this."""

    def close(self) -> None:
        """A handle holds no descriptor."""

    @property
    def worker_queue(self) -> "JobHandle":
        return self

    def put(self, answer: Any) -> None:
        """Answer a prompt."""
        if isinstance(getattr(answer, "__cause__", None), KeyboardInterrupt):
            # Upstream takes this for a failure of the prompt, since no signal can reach its result thread.
            raise KeyboardInterrupt
        self._pool.model.reply(self, pickle.dumps(answer))

    # What the pool calls.

    def assign(self, most_shared: Lane, needed: Assignment | None) -> Assignment:
        # Index the cache's new records here, or each fork would have to.
        self._pool.shared_cache.catch_up()
        assignment = self._pool.lanes.choose(self.arguments, self.sources, most_shared, needed)
        if assignment.lane is Lane.FORK:
            self.arguments["task_vars"] = deferred.real(self.arguments["task_vars"])
        return assignment

    def inherited(self) -> Inherited:
        return Inherited(self.arguments, None if self.is_forked else self._pool.publisher.journal)

    def forget_variables(self) -> None:
        """Free the job's variables, since the strategy keeps this handle until another job takes its slot."""
        self.sources, self.arguments = Reason.VARIABLES_TOUCHED, {}
