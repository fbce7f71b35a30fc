"""In a kept worker: checking what each job is given, and what it leaves."""

import itertools
import pickle
import re
import sys
import threading
from typing import Any

from ansible_myelin._ansible.worker.runner import JobRunner
from ansible_myelin._patching import Function, Need, PatchSet, Process, around
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.reasons import Reason
from ansible_myelin._pool.scope import Scope
from ansible_myelin._pool.worker.port import Port

from . import effects, findings, graph, harmless, job_state, lookups, pictures
from .harmless import everything

_EXPECTED, _EFFECTS = "what a fork would have", "effects that the audit saw"
_RUNNER = "ansible_myelin._ansible.worker.runner:JobRunner."
_FROM_IMPORT = "The audit watches a module from its import"
_MOST_FOR_A_PART = 6


class _Walks(PatchSet):
    """Changes can be told apart only while no job is half way. Jobs on threads are judged when all have ended."""

    name = "audit_walks"
    need = Need.EVERYTHING
    processes = Process.WORKER

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._running: set[Scope] = set()
        self._changes: list[graph.Change] = []
        # Whether the replica has been brought up to date under a running job.
        self._is_blurred = False
        self._is_retiring = False
        self._importing = threading.local()

    @around(_RUNNER + "catch_up", "The controller's changes are no findings")
    def catch_up(self, catch_up: Function, runner: JobRunner, entries: list[Any]) -> None:
        with self._lock:
            catch_up(runner, entries)
            if self._running:
                self._is_blurred = True
            elif entries:
                everything.changes()

    def begin(self, scope: Scope) -> None:
        with self._lock:
            self._is_blurred |= bool(self._running)
            self._running.add(scope)

    def assembled(self) -> None:
        with self._lock:
            if len(self._running) == 1:
                self._changes += itertools.filterfalse(harmless.is_in_replica, everything.changes())

    @around("importlib.machinery:SourceFileLoader.exec_module", _FROM_IMPORT)
    @around(
        "ansible.utils.collection_loader._collection_finder:_AnsibleCollectionPkgLoaderBase.exec_module", _FROM_IMPORT
    )
    def execute_module(self, execute: Function, loader: Any, module: Any) -> None:
        """Watch a module from its import, or what the first job does to it would pass for how it began."""
        waiting = vars(self._importing).setdefault("modules", [])
        is_outermost = not waiting
        waiting.append(module)
        try:
            execute(loader, module)
        finally:
            if is_outermost:
                with self._lock:
                    everything.add({each.__name__: each for each in waiting if graph.is_upstream(each.__name__)})
                waiting.clear()

    def end(self, scope: Scope) -> None:
        with self._lock:
            self._running.discard(scope)
            self._is_retiring |= scope.verdict.retire is not None
            if self._running or self._is_retiring:
                return
            changes = self._changes + everything.changes()
            if self._is_blurred:
                changes = [change for change in changes if not harmless.is_in_replica(change)]
            self._changes, self._is_blurred = [], False
            for change in harmless.harmful(changes):
                findings.report("after a job", str(change))


def _compare(job: Any, expected: job_state.Expectation) -> None:
    picture = job_state.take(
        job._variable_manager,
        expected.names,
        variables=job._task_vars,
        task=job._task,
        host=job._host,
        play_context=job._play_context,
    )
    differences = pictures.differences(expected.picture, picture, "")
    for _, of_one_part in itertools.groupby(differences, lambda text: re.split(r"\W", text)[0]):
        for difference in itertools.islice(of_one_part, _MOST_FOR_A_PART):
            findings.report("before a job", difference)
    for text in lookups.outdated(expected.settled):
        findings.report("look-up", text)


class Jobs(PatchSet):
    name = "audit_jobs"
    need = Need.EVERYTHING
    processes = Process.WORKER

    _walks: _Walks | None = None

    @around(_RUNNER + "__init__", "The audit begins its walks")
    def start(self, initialise: Function, runner: JobRunner, *args: Any, **kwargs: Any) -> None:
        lookups.inherit()
        initialise(runner, *args, **kwargs)
        if "mitogen.parent" in sys.modules:
            _Calls().install()
        self._walks = _Walks()
        self._walks.install()
        everything.with_holders = True
        everything.changes()
        everything.add({"runner": runner})

    @around(_RUNNER + "run", "The audit takes its picture off the job")
    def run(self, run: Function, runner: JobRunner, payload: bytes) -> None:
        assert self._walks is not None
        scope = scopes.required()
        expected, description = pickle.loads(payload)
        scope.own[_EXPECTED] = pickle.loads(expected) if expected else None
        self._walks.begin(scope)
        try:
            with effects.noted() as scope.own[_EFFECTS]:
                run(runner, description)
        except Exception as error:
            findings.report("crash", f"a job ended with {findings.origin(error)}")
            raise

    @around(_RUNNER + "_assemble", "The audit compares the job with its picture")
    def assemble(self, assemble: Function, runner: JobRunner, *args: Any, **kwargs: Any) -> Any:
        assert self._walks is not None
        try:
            job = assemble(runner, *args, **kwargs)
            with effects.noted(), effects.warnings_withheld():
                if expected := scopes.required().own.pop(_EXPECTED, None):
                    _compare(job, expected)
                else:
                    findings.report("before a job", "variables were made, which the controller cannot make")
            return job
        finally:
            # Also for a job that is handed back half made.
            self._walks.assembled()

    @around("ansible_myelin._pool.worker.port:Port.finish", "The controller is sure to wait for a finding until here")
    def finish(self, finish: Function, port: Port, scope: Scope) -> None:
        if scope.verdict.retire is Reason.JOB_CRASHED:
            findings.report("crash", "a job or its clean-up raised an exception")
        if scope.wanted:
            for effect in scope.own.get(_EFFECTS, ())[:1]:
                findings.report("handed back", f"a job starts again after {effect}")
        if self._walks and _EFFECTS in scope.own:
            self._walks.end(scope)
        finish(port, scope)


class _Calls(PatchSet):
    name = "audit_calls"
    need = Need.EVERYTHING
    processes = Process.WORKER

    @around("mitogen.parent:CallChain.make_msg", "A call to a target needs no new socket or process")
    def note_call(self, make: Function, *args: Any, **kwargs: Any) -> Any:
        effects.note("a call to a target")
        return make(*args, **kwargs)
