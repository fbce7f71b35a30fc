"""A worker's life, in each lane."""

import contextlib
import gc
import os
import pickle
import queue
import signal
import threading
import traceback
from collections.abc import Iterator
from typing import Any, Protocol

from ansible_myelin import _native
from ansible_myelin._pool import limits
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.companions import companions
from ansible_myelin._pool.jobs import Assignment, Lane, Start
from ansible_myelin._pool.journal import Entry
from ansible_myelin._pool.reasons import Reason
from ansible_myelin._pool.scope import HandedBack, Scope
from ansible_myelin._pool.worker.exit_duties import ExitDuties, as_multiprocessing_child
from ansible_myelin._pool.worker.port import Port
from ansible_myelin._pool.worker.residue import Baseline

_Mailbox = queue.SimpleQueue[tuple[Scope, bytes] | None]


class Runner(Protocol):
    def catch_up(self, entries: list[Entry]) -> None:
        """Take in the controller's changes, without altering what running jobs see."""

    def run(self, description: bytes) -> None:
        """Run a job in the current scope."""

    def tidy(self) -> None:
        """Undo what jobs have left in shared objects. No job is running."""


class Application(Protocol):
    """What knows how to run jobs. Each method is given what the worker's first job has inherited."""

    def make_runner(self, inherited: Any, port: Port) -> Runner:
        """Prepare the process to run that job and later ones."""

    def run_forked(self, inherited: Any, port: Port) -> None:
        """Run that job, in a process that has no other."""


def main(application: Application, start: Start) -> None:
    port = Port(start.writer, start.receipt, start.lane)
    if start.lane is not Lane.THREAD:
        limits.restore_descriptor_limit()

    def live() -> None:
        # A job makes a few thousand containers, nearly all of which are gone by its end.
        gc.set_threshold(20_000)
        if start.lane is Lane.FORK:
            _run_once(application, start, port)
        else:
            server = ThreadedServer if start.lane is Lane.THREAD else Server
            companions.run_worker(server(application.make_runner(start.inherited, port), port, start.position).serve)

    as_multiprocessing_child(live)


def _run_once(application: Application, start: Start, port: Port) -> None:
    scope = Scope(start.ticket, Lane.FORK)
    scope.before_wait.append(port.put_waiting)
    _native.mark_busy(scope.since)
    duties = ExitDuties()
    port.has_leftovers = lambda: threading.active_count() > 1 or _native.has_children() or duties.have_grown()
    with scopes.entered(scope):
        port.receipt.sign(start.ticket)
        application.run_forked(start.inherited, port)
    _native.mark_busy(None)


class Server:
    """Runs jobs one after another until told to stop."""

    def __init__(self, runner: Runner, port: Port, position: int) -> None:
        self._port = port
        self._position = position
        self._runner = runner
        self._baseline = Baseline()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        # The terminal signals a whole group. The controller then ends us, and what we started.
        shares_terminal = os.getpgrp() != os.getpid()
        for number in (signal.SIGINT, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, (lambda *_: None) if shares_terminal else signal.SIG_DFL)

    def serve(self) -> None:
        while job := self._port.get_job():
            ticket, payload = job
            entries, description = pickle.loads(payload)
            self._runner.catch_up(entries)
            self._position += len(entries)
            self._port.receipt.sign(ticket)
            self._begin(Scope(ticket, self._port.lane, self._position), description)

    def _begin(self, scope: Scope, description: bytes) -> None:
        _native.mark_busy(scope.since)
        self._run(scope, description)
        with _retiring_on_error(scope):
            self._runner.tidy()
            if scope.timed_out:
                scope.retire_because(Reason.TIMEOUT)
            if not self._baseline.surroundings.unchanged():
                scope.taint(Reason.PROCESS_CHANGED)
            elif self._baseline.has_leftovers():
                scope.taint(Reason.LEFTOVERS)
            if self._baseline.leads_orphans():
                scope.retire_because(Reason.LEFTOVERS)
            if self._baseline.has_grown(0):
                scope.retire_because(Reason.MEMORY)
        _native.mark_busy(None)
        self._port.finish(scope)
        scope.release()

    def _run(self, scope: Scope, description: bytes) -> None:
        scope.before_wait.append(self._port.put_waiting)
        scope.before_first_effect.append(self._port.put_acting)
        with scopes.entered(scope):
            try:
                self._runner.run(description)
            except HandedBack:
                pass
            except BaseException as error:
                scope.retire_because(Reason.JOB_CRASHED)
                scope.verdict.failure = f"was stopped by {type(error).__name__}"
            for action in reversed(scope.at_end):
                with _retiring_on_error(scope):
                    action()


@contextlib.contextmanager
def _retiring_on_error(scope: Scope) -> Iterator[None]:
    """Retire the worker if a clean-up fails, but keep the result. Plugins' code can raise anything here."""
    try:
        yield
    except Exception:
        scope.retire_because(Reason.JOB_CRASHED)


class ThreadedServer(Server):
    """Runs each job on a thread. The main thread only reads the channel."""

    def __init__(self, runner: Runner, port: Port, position: int) -> None:
        super().__init__(runner, port, position)
        self._lock = threading.Lock()
        # The mailboxes of threads that have no job, the warmest last.
        self._idle: list[_Mailbox] = []
        self._threads = 0
        self._running = 0

    def serve(self) -> None:
        try:
            super().serve()
        except BaseException:
            # The exit would wait for the job threads, and the controller for them all.
            traceback.print_exc()
            os._exit(1)
        for mailbox in self._idle:
            mailbox.put(None)

    def _begin(self, scope: Scope, description: bytes) -> None:
        with self._lock:
            mailbox = self._idle.pop() if self._idle else self._start_thread()
            if mailbox is not None:
                self._running += 1
                if self._running == 1:
                    _native.mark_busy(scope.since)
                mailbox.put((scope, description))
                return
        scope.wanted = Assignment(Lane.PERSISTENT, Reason.LIMIT)
        self._port.finish(scope)

    def _start_thread(self) -> _Mailbox | None:
        mailbox: _Mailbox = queue.SimpleQueue()
        try:
            # Not a daemon, or the threads that a job starts would be daemons too, and be cut off at exit.
            threading.Thread(target=self._work, args=(mailbox,), name="myelin-job").start()
        except RuntimeError:
            return None
        self._threads += 1
        return mailbox

    def _work(self, mailbox: _Mailbox) -> None:
        try:
            while job := mailbox.get():
                self._work_on(*job, mailbox)
                # Otherwise this thread would keep the job's result in memory while it waits.
                del job
        except BaseException:
            # A thread that ended in silence would leave the controller waiting. A process's end is noticed.
            os._exit(1)

    def _work_on(self, scope: Scope, description: bytes, mailbox: _Mailbox) -> None:
        self._run(scope, description)
        with self._lock, _retiring_on_error(scope):
            self._idle.append(mailbox)
            self._running -= 1
            if not self._running:
                _native.mark_busy(None)
                self._runner.tidy()
                if self._baseline.needs_exit(self._threads):
                    scope.taint(Reason.LEFTOVERS)
            if not self._baseline.surroundings.unchanged(threads_running=bool(self._running)):
                scope.taint(Reason.PROCESS_CHANGED)
            if self._baseline.leads_orphans():
                scope.retire_because(Reason.LEFTOVERS)
            if self._baseline.has_grown(self._threads):
                scope.retire_because(Reason.MEMORY)
        self._port.finish(scope)
        scope.release()
