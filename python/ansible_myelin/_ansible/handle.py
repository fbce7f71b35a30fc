"""What the strategy gets in place of a WorkerProcess: a handle on one job."""

import pickle
from collections.abc import Iterable
from typing import Any

from ansible_myelin._ansible import deferred, execution, features, lanes, recipes, support
from ansible_myelin._ansible.runner import JobRunner
from ansible_myelin._ansible.session import Session
from ansible_myelin._ansible.speed import events
from ansible_myelin._pool.jobs import Job, Lane, Verdict
from ansible_myelin._pool.journal import Journal
from ansible_myelin._pool.port import Port
from ansible_myelin._pool.reasons import Reason


class JobHandle(Job):
    # A dead worker fails its own task. Any other value here would abort the whole run.
    exitcode = None
    # Ansible would pass signals to this pid, and so to processes that a worker's earlier jobs left running.
    pid = None

    def __init__(self, session: Session, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._session = session
        self.arguments = dict(zip(support.JOB_ARGUMENTS, args, strict=False), **kwargs)
        self._task = self.arguments["task"]
        self._host = self.arguments["host"]
        self.slot: int = self.arguments["worker_id"]
        self.kind = self._task._uuid
        self.is_running = False
        self.unreadable: str | None = None
        self.recipe: recipes.Recipe | None = None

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

    # What the strategy calls.

    def start(self) -> None:
        recipe = recipes.take(self.arguments["task_vars"])
        self.reason = recipe if isinstance(recipe, Reason) else lanes.why_forked(self.arguments, recipe)
        if self.reason or isinstance(recipe, Reason):
            self.lane = Lane.FORK
        else:
            self.recipe, self.lane = recipe, lanes.most_shared(self._task, recipe)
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
        self._session.station.model.reply(self, pickle.dumps(answer))

    # What the pool calls.

    def describe(self) -> tuple[Journal, bytes] | Reason:
        assert self.recipe is not None
        return self._session.station.publisher.describe(self.arguments, self.recipe)

    def make_runner(self, port: Port) -> JobRunner:
        return JobRunner(self.arguments, self._session.station.publisher.journal, port)

    def before_fork(self) -> None:
        self.arguments["task_vars"] = deferred.real(self.arguments["task_vars"])

    def run_forked(self, port: Port) -> None:
        events.after_forking()
        execution.run_as_stock(self.arguments, port)

    def finish(self, verdict: Verdict) -> Iterable[str]:
        """Note the job's end, and name the plugins that kept it out of the persistent lane."""
        self.is_running = False
        lanes.learn(self.arguments, verdict)
        may_have_written = verdict.waited or self.lane in (Lane.FORK, Lane.RETIRE)
        self._session.station.publisher.note_job_ended(verdict, self.started, may_have_written=may_have_written)
        for key, lesson in verdict.lessons:
            self._session.station.publisher.share_lesson(key, lesson)
        self.recipe = None
        self.arguments = {}
        return {name.partition(":")[2] for name in (*verdict.unvetted, *self._session.station.publisher.unvetted)}
