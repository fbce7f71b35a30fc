"""In the controller: picturing what a fork would have, watching work that is done ahead, and failing the run."""

import collections
import contextlib
import dis
import functools
import os
import pickle
import signal
import sys
import time
import warnings
from collections.abc import Iterator
from types import FrameType
from typing import Any

from ansible.errors import AnsibleError
from ansible.utils.display import Display

from ansible_myelin._ansible.common import deferred
from ansible_myelin._ansible.controller.handle import JobHandle
from ansible_myelin._ansible.speed import stack
from ansible_myelin._patching import Function, Need, PatchSet, Process, around
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.children import HeldInterrupt

from . import effects, findings, harmless, hits, job_state, lookups

_HANDLE = "ansible_myelin._ansible.controller.handle:JobHandle."
_PICTURE_SECONDS = 60
# How a mapping, a file or an iterator says that it has nothing.
_ANSWERS = (KeyError, FileNotFoundError, NotADirectoryError, StopIteration, GeneratorExit)


class _Timeline:
    def __init__(self) -> None:
        # When each task's first job began in this play or batch, and when each host's last job ended.
        self.task_began: dict[str, int] = {}
        self.host_ended: dict[str, int] = {}
        # The inventory's table of groups, which each edit replaces, as the last job and this one began.
        self.groups: collections.deque[object] = collections.deque(maxlen=2)


def _renew_groups(variables: Any, groups: dict[str, Any]) -> None:
    groups, seen = dict(groups), set()
    while isinstance(variables, dict) and "groups" in variables and id(variables) not in seen:
        seen.add(id(variables))
        # In place, since it may have tags.
        variables["groups"].clear()
        variables["groups"].update(groups)
        variables = variables.get("vars")


def _expectation(handle: JobHandle, timeline: _Timeline) -> job_state.Expectation:
    given = handle.arguments
    manager, task, host = given["variable_manager"], given["task"], given["host"]
    hits.is_bypassed.set(True)
    variables = deferred.real(given["task_vars"])
    if timeline.groups and timeline.groups[0] is not manager._inventory._inventory._groups_dict_cache:
        # Another job has edited the inventory while this one waited, and could as well have been a moment sooner.
        _renew_groups(variables, manager._inventory.get_groups_dict())
    names = job_state.names_in(manager)
    picture = job_state.take(
        manager, names, variables=variables, task=task, host=host, play_context=given["play_context"]
    )
    return job_state.Expectation(
        picture, names, max(timeline.task_began.get(task._uuid, 0), timeline.host_ended.get(host.name, 0))
    )


def _from_a_fork(handle: JobHandle, timeline: _Timeline) -> bytes:
    """The pickled expectation, or nothing if the job's variables have an error. The controller stays as it is."""
    job_state.digest_ahead(handle.arguments["variable_manager"])
    reader, writer = os.pipe()
    pid = 0
    try:
        with open(reader, "rb") as source:
            with open(writer, "wb") as sink, HeldInterrupt():
                # A callback's thread may be writing, and would leave the lock held in the child.
                with Display()._lock, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                    pid = os.fork()
                if not pid:
                    # Or it would wait on a full pipe after the controller has gone.
                    source.close()
                    _take_picture(handle, timeline, sink)
            return source.read()
    finally:
        if pid and os.waitpid(pid, 0)[1]:
            findings.report("audit", "the fork that pictures a job died")


def _take_picture(handle: JobHandle, timeline: _Timeline, sink: Any) -> None:
    try:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(_PICTURE_SECONDS)
        _Silence().install()
        with effects.warnings_withheld(), contextlib.suppress(AnsibleError, BrokenPipeError):
            sink.write(pickle.dumps(_expectation(handle, timeline), 5))
            sink.flush()
    except Exception as error:
        findings.report("audit", f"a job could not be pictured: {findings.origin(error)}")
    finally:
        os._exit(0)


@contextlib.contextmanager
def _exceptions_swallowed() -> Iterator[list[str]]:
    """List the exceptions that reach one of Myelin's functions, which then returns as usual."""
    swallowed: list[str] = []

    def on_call(frame: FrameType, *_: Any) -> Any:
        name = frame.f_globals.get("__name__", "")
        if not name.startswith("ansible_myelin.") or name.startswith(__package__):
            return None
        # Its exception is the answer to how deep the stack is.
        if frame.f_code is stack._has_frames.__code__:
            return None
        frame.f_trace_lines = False
        met: list[str] = []

        def on_event(frame: FrameType, event: str, detail: Any) -> Any:
            if event == "exception" and not isinstance(detail[1], _ANSWERS):
                met.append(findings.origin(detail[1]))
            elif event == "return" and met and "RETURN" in dis.opname[frame.f_code.co_code[frame.f_lasti]]:
                swallowed.extend(f"{name}.{frame.f_code.co_qualname} swallowed {error}" for error in met)
            return on_event

        return on_event

    previous = sys.gettrace()
    sys.settrace(on_call)
    try:
        yield swallowed
    finally:
        sys.settrace(previous)


def _assign(assign: Function, handle: JobHandle, timeline: _Timeline) -> Any:
    expectation = _from_a_fork(handle, timeline)
    manager = handle.arguments["variable_manager"]
    harmless.everything.add({"variable_manager": manager})
    harmless.everything.accept()
    found: list[str] = []
    try:
        with lookups.made_ahead(), effects.noted() as found, _exceptions_swallowed() as swallowed:
            assignment = assign()
    except Exception as error:
        found.append(f"{findings.origin(error)} ended the work")
        raise
    finally:
        found += map(str, harmless.harmful(harmless.everything.changes()))
        for text in found:
            findings.report("work ahead", text)
    if assignment.description is None:
        # The job is forked, and the reason is counted.
        return assignment
    for text in swallowed:
        findings.report("work ahead", text)
    return assignment._replace(description=pickle.dumps((expectation, assignment.description), 5))


class _Silence(PatchSet):
    name = "audit_silence"
    need = Need.EVERYTHING
    processes = Process.CONTROLLER

    @around("ansible.utils.display:Display.display", "The fork that pictures a job prints nothing")
    def drop(self, *_: Any, **__: Any) -> None:
        pass


class Pictures(PatchSet):
    name = "audit_pictures"
    need = Need.EVERYTHING
    processes = Process.CONTROLLER

    def __init__(self) -> None:
        self._timeline = _Timeline()

    @around("ansible_myelin._ansible.controller.lanes:Lanes.choose", "The audit pictures what a fork would have")
    def choose(self, choose: Function, *args: Any) -> Any:
        return _assign(functools.partial(choose, *args), self._handle, self._timeline)

    @around(_HANDLE + "assign", "The audit notes whose lane is being chosen")
    def note_handle(self, assign: Function, handle: JobHandle, *args: Any) -> Any:
        self._handle = handle
        return assign(handle, *args)

    @around("ansible.plugins.strategy:StrategyBase.__init__", "The audit starts with each play")
    def begin_play(self, initialise: Function, *args: Any, **kwargs: Any) -> None:
        if scopes.current() is None:
            findings.begin()
            self._timeline.task_began.clear()
        initialise(*args, **kwargs)

    @around(_HANDLE + "start", "The audit notes when a task began")
    def note_start(self, start: Function, handle: JobHandle) -> None:
        self._timeline.task_began.setdefault(handle.arguments["task"]._uuid, time.time_ns())
        self._timeline.groups.append(handle.arguments["variable_manager"]._inventory._inventory._groups_dict_cache)
        start(handle)

    @around(_HANDLE + "forget_variables", "The audit notes when a job ended")
    def note_end(self, finish: Function, handle: JobHandle, *args: Any) -> Any:
        self._timeline.host_ended[handle.host_name] = time.time_ns()
        return finish(handle, *args)

    @around("ansible.executor.task_queue_manager:TaskQueueManager.cleanup", "A finding fails the run")
    def fail_run(self, clean_up: Function, tqm: Any) -> None:
        clean_up(tqm)
        if found := findings.take():
            for line in found:
                Display().display(f"[AUDIT] {line}", stderr=True)
            # An exception that is on its way out fails the run already.
            if sys.exception() is None:
                raise AnsibleError(f"Myelin's audit has findings: {len(found)}.")
