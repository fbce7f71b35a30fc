"""Running job after job in one worker, each as if in a fresh fork."""

import copy
import io
import pickle
import sys
import traceback
import warnings
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.utils.display import Display
from ansible.vars.manager import VariableManager

from ansible_myelin._ansible import clones, disk, execution, features, foresight, recipes, shared_values, threads
from ansible_myelin._ansible.generation import Description
from ansible_myelin._ansible.messages import WorkerQueue
from ansible_myelin._ansible.replica import Replica
from ansible_myelin._ansible.secrets import SecretSender
from ansible_myelin._ansible.shared_values import Watch, Watcher
from ansible_myelin._ansible.speed import events
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.jobs import Lane
from ansible_myelin._pool.journal import Entry, Journal
from ansible_myelin._pool.port import Port
from ansible_myelin._pool.reasons import Reason
from ansible_myelin._pool.scope import Scope
from ansible_myelin._wrapping import Function, around

_display = Display()
_HELD = "messages from making the job's variables"
_SESSION_SETTING = "WORKER_SESSION_ISOLATION"
_FACTS = frozenset({"ansible_facts"})
# What `get_vars` makes anew, given a play and given a task. What those hold is shared.
_MADE_FOR_PLAY = _FACTS | {"vars"}
_MADE_FOR_TASK = _MADE_FOR_PLAY | {"environment"}


class JobRunner:
    def __init__(self, first: dict[str, Any], journal: Journal, port: Port) -> None:
        self._port = port
        self._secrets = SecretSender(port.put_notice)
        self._attributes = execution.prepare_process(first, port)
        self._attributes["_final_q"] = WorkerQueue(self._put_message, self._put_result)
        _display.set_queue(self._attributes["_final_q"])
        try:
            self._prepare(first, journal, port)
        except Exception:
            _display.error(f"A Myelin worker could not start:\n{traceback.format_exc()}")
            raise

    def _prepare(self, first: dict[str, Any], journal: Journal, port: Port) -> None:
        self._manager, self._loader = first["variable_manager"], first["loader"]
        self._replica = Replica(self._manager, journal)
        self._watcher = Watcher()
        events.after_forking()
        self._modules = set(sys.modules)
        self._url_opener = getattr(sys.modules.get("urllib.request"), "_opener", None)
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
        scope.on_wait = self._port.put_waiting
        watch = Watch(self._watcher, scope)
        job = Description(*pickle.loads(description))
        held = scope.own[_HELD] = []
        try:
            worker = self._assemble(job, scope, watch)
        except AnsibleError:
            # The controller then meets the error, as it does in stock, unless it has made the variables already.
            scope.hand_back(Lane.FORK, Reason.VARIABLES_FAILED)
            raise
        if any(name in worker._task_vars for name in self._session_variables):
            scope.hand_back(Lane.FORK, Reason.SESSION_ISOLATION)
        if self._is_threaded and foresight.may_need_a_process(worker._task, worker._task_vars):
            scope.hand_back(Lane.PERSISTENT)
        del scope.own[_HELD]
        for payload in () if job.is_repeat else held:
            self._put_message(payload)
        try:
            with features.task_context(worker._task, worker._task_vars, worker._host):
                worker._run()
        finally:
            scope.muted = True
            self._loader.cleanup_all_tmp_files()
            watch.finish()
            self._note_imports(scope)

    def _put_message(self, payload: bytes) -> None:
        self._secrets.flush()
        if (scope := scopes.current()) and _HELD in scope.own:
            scope.own[_HELD].append(payload)
        else:
            self._port.put_message(payload)

    def _put_result(self, payload: bytes) -> None:
        self._secrets.flush()
        self._port.put_result(payload)

    def _note_imports(self, scope: Scope) -> None:
        if len(sys.modules) != len(self._modules) and not scope.wanted_lane:
            known, self._modules = self._modules, set(sys.modules)
            scope.files += disk.sources_of(self._modules - known)

    def _assemble(self, job: Description, scope: Scope, watch: Watch) -> execution.StandIn:
        unpacker = self._replica.unpacker
        derived = unpacker.derived
        shared_task, shared_play, shared_context = unpacker.objects(job.parcels)
        if job.parcels not in derived:
            derived[job.parcels] = clones.flattened(shared_task)
        shared_task = derived[job.parcels]
        task, play = clones.of_task(shared_task), clones.shallow(shared_play)
        while shared_task is not None:
            watch.add(vars(shared_task))
            shared_task = shared_task._parent
        recipes.fold_into(play, [unpacker.value(place) for place in job.layers])
        if job.tape:
            scope.own[recipes.TAPE] = unpacker.load(job.tape)
        host = self._manager._inventory.get_host(job.host_name)
        hosts, all_hosts, *strategy_values = unpacker.value(job.roster)

        variables = self._manager.get_vars(play=play, host=host, task=task, _hosts=hosts, _hosts_all=all_hosts)
        from_strategy = dict(zip(recipes.STRATEGY_VARIABLES, strategy_values, strict=True))
        watch.add(from_strategy)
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
        if watch := shared_values.current():
            made = _MADE_FOR_TASK if kwargs.get("task") else _MADE_FOR_PLAY if kwargs.get("play") else _FACTS
            watch.add(variables, made)
            if "vars" in made:
                watch.add(variables["vars"], made)
            if isinstance(facts := variables.get("ansible_facts"), dict):
                # Actions write into it, and a variable of the user's may have taken its place.
                watch.add(facts)
                variables["ansible_facts"] = own = copy.copy(facts)
                if "vars" in made and variables["vars"].get("ansible_facts") is facts:
                    variables["vars"]["ansible_facts"] = own
            elif facts is not None:
                watch.add({"": facts})
        return variables

    def tidy(self) -> None:
        self._replica.tidy()
        if urllib_request := sys.modules.get("urllib.request"):
            # The url lookup leaves its credentials there.
            urllib_request.install_opener(self._url_opener)
        # Python shows a warning once for each place and process, and forgets those when its filters are replaced.
        with warnings.catch_warnings():
            pass
        if len(_display._errors) != len(self._errors_shown):
            _display._errors = self._errors_shown.copy()
        if features.DETACHES_WORKERS and not self._is_threaded and (sys.stdout.tell() or sys.stderr.tell()):
            sys.stdout, sys.stderr = io.StringIO(), io.StringIO()
