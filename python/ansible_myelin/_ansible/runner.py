"""Running job after job in one worker, each as if in a fresh fork."""

import io
import pickle
import sys
import traceback
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.utils.display import Display
from ansible.vars.manager import VariableManager

from ansible_myelin import _native
from ansible_myelin._ansible import clones, execution, features, foresight, recipes, threads
from ansible_myelin._ansible.publisher import Description
from ansible_myelin._ansible.replica import Replica
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.jobs import Lane
from ansible_myelin._pool.journal import Entry, Journal
from ansible_myelin._pool.port import Port
from ansible_myelin._pool.reasons import Reason
from ansible_myelin._pool.scope import Scope
from ansible_myelin._wrapping import Function, around

_display = Display()
_WATCH = "shared values"
# Made anew for each job, which may change them. What they hold is shared.
_FRESH = frozenset({"vars", "ansible_facts", "environment"})
_NOTHING: frozenset[str] = frozenset()
_SESSION_SETTING = "WORKER_SESSION_ISOLATION"


def is_shared(scope: Scope, container: object) -> bool:
    return _WATCH in scope.own and bool(scope.own[_WATCH].covers(container))


class JobRunner:
    def __init__(self, first: dict[str, Any], journal: Journal, port: Port) -> None:
        self._attributes = execution.prepare_process(first, port)
        _display.set_queue(self._attributes["_final_q"])
        try:
            self._prepare(first, journal, port)
        except Exception:
            _display.error(f"A Myelin worker could not start:\n{traceback.format_exc()}")
            raise

    def _prepare(self, first: dict[str, Any], journal: Journal, port: Port) -> None:
        self._manager, self._loader = first["variable_manager"], first["loader"]
        self._replica = Replica(self._manager, journal)
        self._snapshots = _native.SnapshotCache()
        self._errors_shown = _display._errors.copy()
        self._is_threaded = port.lane is Lane.THREAD
        definition = constants.config.get_configuration_definitions().get(_SESSION_SETTING, {})
        self._session_variables = [source["name"] for source in definition.get("vars", ())]
        if features.DETACHES_WORKERS:
            execution.StandIn({"_task_vars": {}})._detach()
        if "stacktrace_dir" in first:
            from ansible.module_utils._internal._debug import register_for_stacktrace

            register_for_stacktrace(first["stacktrace_dir"])
        if self._is_threaded:
            threads.make_process_shareable(self._loader, self._manager._inventory)
        around(VariableManager, "get_vars")(self._get_and_watch)

    def catch_up(self, entries: list[Entry]) -> None:
        self._replica.catch_up(entries)

    def run(self, description: bytes) -> None:
        scope = scopes.required()
        watch = scope.own[_WATCH] = _native.Watch()
        job = Description(*pickle.loads(description))
        scope.muted = job.is_repeat
        try:
            worker = self._assemble(job, scope, watch)
        except AnsibleError:
            # A fork has the controller's variables, or the controller meets the error, as it does in stock.
            scope.hand_back(Lane.FORK, Reason.VARIABLES_FAILED)
            raise
        scope.muted = False
        if any(name in worker._task_vars for name in self._session_variables):
            scope.hand_back(Lane.FORK, Reason.SESSION_ISOLATION)
        if self._is_threaded and foresight.may_need_a_process(worker._task, worker._task_vars):
            scope.hand_back(Lane.PERSISTENT)
        try:
            with features.task_context(worker._task, worker._task_vars, worker._host):
                worker._run()
        finally:
            scope.muted = True
            self._loader.cleanup_all_tmp_files()
            if not watch.unchanged():
                scope.taint(Reason.SHARED_VALUE_CHANGED)

    def _assemble(self, job: Description, scope: Scope, watch: _native.Watch) -> execution.StandIn:
        unpacker = self._replica.unpacker
        derived = unpacker.derived
        shared_task, shared_play, shared_context = unpacker.objects(job.parcels)
        if job.parcels not in derived:
            derived[job.parcels] = clones.flattened(shared_task)
        shared_task = derived[job.parcels]
        task, play = clones.of_task(shared_task), clones.shallow(shared_play)
        while shared_task is not None:
            watch.add_values(vars(shared_task), _NOTHING, self._snapshots)
            shared_task = shared_task._parent
        recipes.fold_into(play, [unpacker.value(place) for place in job.layers])
        if job.tape:
            scope.own[recipes.TAPE] = unpacker.load(job.tape)
        host = self._manager._inventory.get_host(job.host_name)
        hosts, all_hosts, *strategy_values = unpacker.value(job.roster)

        variables = self._manager.get_vars(play=play, host=host, task=task, _hosts=hosts, _hosts_all=all_hosts)
        from_strategy = dict(zip(recipes.STRATEGY_VARIABLES, strategy_values, strict=True))
        watch.add_values(from_strategy, _NOTHING, self._snapshots)
        variables.update(from_strategy)

        worker = execution.StandIn(self._attributes)
        worker._task, worker._task_vars, worker.worker_id = task, variables, job.slot
        # Upstream empties the host before it sends the result.
        worker._host = clones.shallow(host)
        worker._play_context = clones.of_object(shared_context)
        return worker

    def _get_and_watch(self, get_vars: Function, *args: Any, **kwargs: Any) -> Any:
        """Every variable that a job can reach comes through here, other hosts' too."""
        variables = get_vars(*args, **kwargs)
        if (scope := scopes.current()) and (watch := scope.own.get(_WATCH)):
            watch.add_values(variables, _FRESH, self._snapshots)
            for name in ("vars", "ansible_facts"):
                if isinstance(inner := variables.get(name), dict):
                    watch.add_values(inner, _FRESH if name == "vars" else _NOTHING, self._snapshots)
        return variables

    def tidy(self) -> None:
        self._replica.tidy()
        if len(_display._errors) != len(self._errors_shown):
            _display._errors = self._errors_shown.copy()
        if features.DETACHES_WORKERS and not self._is_threaded and (sys.stdout.tell() or sys.stderr.tell()):
            sys.stdout, sys.stderr = io.StringIO(), io.StringIO()
