"""The one object that a run tells about its jobs."""

import json
import os
import time
from collections.abc import Callable, Collection
from typing import Protocol

from ansible_myelin._insight import files, tally, transports
from ansible_myelin._insight.loops import LoopRecord
from ansible_myelin._insight.meter import Meter
from ansible_myelin._insight.names import printable
from ansible_myelin._insight.profile import Profile, Profiled
from ansible_myelin._insight.trace import Trace
from ansible_myelin._pool.jobs import Lane, Verdict
from ansible_myelin._pool.reasons import Reason
from ansible_myelin._settings import Settings, SettingsError

_MOST_STALLED_LINES = 10


class Observed(Profiled, Protocol):
    lane: Lane
    reason: Reason | None
    worker_pid: int
    started: float
    slot: int
    is_on_thread: bool

    @property
    def host_name(self) -> str: ...
    @property
    def task_name(self) -> str: ...


class Observer:
    def __init__(self, settings: Settings, warn: Callable[[str], None], mask: Callable[[str], str] = str) -> None:
        """Raises SettingsError if the report or the trace cannot be written."""
        self._settings = settings
        self._warn = warn
        self.tally = tally.Tally(settings.process_model)
        self.profile = Profile(mask) if settings.report or settings.summary else None
        self._trace: Trace | None = None
        self._next_notice = 0.0
        if settings.report and settings.report == settings.trace:
            raise SettingsError(f"Myelin's report and trace are both {settings.report}. Give each its own file.")
        name = "report"
        try:
            if settings.report:
                os.close(os.open(settings.report, os.O_WRONLY | os.O_CREAT | os.O_NONBLOCK, 0o666))
            name = "trace"
            if settings.trace:
                self._trace = Trace(settings.trace)
        except OSError as error:
            raise SettingsError(
                f"Myelin cannot write its {name} to {getattr(settings, name)}: {error.strerror or error}. "
                f"Set {name} to a file in a folder that exists and is writable."
            ) from None

    def job_ended(self, job: Observed, verdict: Verdict, unvetted: Collection[str]) -> None:
        transport, cost = verdict.note(transports.Use).transport, verdict.notes.get(Meter)
        if self.profile:
            self.profile.job_ended(job, cost, transport)
        self.tally.jobs[job.lane] += 1
        if job.reason and job.lane in (Lane.FORK, Lane.RETIRE):
            self.tally.fallbacks[job.reason] += 1
        self.tally.transports.add(transport)
        self.tally.add_unvetted(unvetted, cost.cpu if cost else 0.0)
        if self._trace:
            # Jobs in one process overlap only on threads, and then each has a slot of its own.
            try:
                self._trace.add_job(
                    host=job.host_name,
                    task=job.task_name,
                    lane=job.lane,
                    details=transports.of_job(transport),
                    pid=job.worker_pid,
                    track=job.slot + 1 if job.is_on_thread else job.worker_pid,
                    started=job.started,
                )
            except OSError as error:
                self._stop_trace(error)

    def loop_ran(self, job: Observed, task: object, record: LoopRecord) -> str | None:
        """Gives a notice, if the loop needs one."""
        try:
            for span in record.spans:
                if self._trace:
                    self._trace.add_item(span, host=job.host_name, task=job.task_name, pid=job.worker_pid)
        except OSError as error:
            self._stop_trace(error)
        return self.tally.loops.add(record, task, job.task_name)

    def _stop_trace(self, error: OSError) -> None:
        self._trace = None
        self._warn(f"Myelin has stopped writing its trace to {self._settings.trace}: {error}")

    def stall_notice(self, running: Collection[Observed]) -> str | None:
        """Name the jobs that have run for too long, at most once in each interval."""
        interval = self._settings.stall_notice
        if not interval or not running or (now := time.monotonic()) < self._next_notice:
            return None
        begun = sorted((job for job in running if job.started), key=lambda job: job.started)
        stalled = [job for job in begun if now - job.started >= interval]
        if not stalled:
            self._next_notice = (begun[0].started if begun else now) + interval
            return None
        self._next_notice = now + interval
        lines = [printable(f"  {job.host_name}: {job.task_name} ({now - job.started:.0f} s)") for job in stalled]
        if len(lines) > _MOST_STALLED_LINES:
            lines[_MOST_STALLED_LINES:] = [f"  and {len(lines) - _MOST_STALLED_LINES} more"]
        return "\n".join(["Myelin is still waiting for:", *lines])

    def run_ended(self) -> str | None:
        """Write the report, and give the summary if one is wanted."""
        if self.profile is None:
            return None
        report = self.tally.report() | {"trusted_plugins": self._settings.trusted_plugins} | self.profile.report()
        if self._settings.report:
            try:
                files.replace_text(self._settings.report, json.dumps(report, indent=2) + "\n")
            except OSError as error:
                self._warn(f"Myelin could not write its report to {self._settings.report}: {error}")
        return tally.summary(report, self._settings.trusted_plugins) if self._settings.summary else None
