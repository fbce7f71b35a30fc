"""Running job after job in one worker, each as if in a fresh fork."""

import io
import pickle
import sys
import traceback
import warnings
from collections.abc import Mapping
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.utils.display import Display
from ansible.utils.vars import combine_vars

from ansible_myelin._ansible.common import clones, disk, events
from ansible_myelin._ansible.compat import features
from ansible_myelin._ansible.installation import Installation
from ansible_myelin._ansible.plugins.lookahead import Lookahead
from ansible_myelin._ansible.protocol.job import STRATEGY_VARIABLES, Description
from ansible_myelin._ansible.protocol.notes import ImportedFiles
from ansible_myelin._ansible.protocol.results import WorkerQueue
from ansible_myelin._ansible.worker import execution
from ansible_myelin._ansible.worker.per_job import PLUGIN_VARS, JobState
from ansible_myelin._ansible.worker.replica import Replica
from ansible_myelin._ansible.worker.secrets import SecretSender
from ansible_myelin._ansible.worker.shared_values import SharedValues, Watch
from ansible_myelin._ansible.worker.threads import Threads
from ansible_myelin._patching import register
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.jobs import Lane
from ansible_myelin._pool.journal import Entry, Journal
from ansible_myelin._pool.reasons import Reason
from ansible_myelin._pool.scope import Scope
from ansible_myelin._pool.worker.port import Port

_display = Display()
_HELD = "messages from making the job's variables"
_SESSION_SETTING = "WORKER_SESSION_ISOLATION"


def _fold_into(play: Any, layers: list[Mapping[str, Any]]) -> None:
    """Make a private copy of the play give what its `vars_files` gave."""
    for layer in layers:
        play._vars = combine_vars(play.vars, layer)
    play._vars_files = None


class JobRunner:
    def __init__(self, first: dict[str, Any], journal: Journal, port: Port, installation: Installation) -> None:
        self._lookahead = Lookahead(installation.vetting, installation.snapshots.is_thorough)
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
        self._watcher = SharedValues()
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
            Threads().share_process(self._loader, self._manager._inventory)
        register.install_all([self._replica, self._watcher, JobState()])

    def catch_up(self, entries: list[Entry]) -> None:
        self._replica.catch_up(entries)

    def run(self, description: bytes) -> None:
        events.job_began()
        scope = scopes.required()
        watch = Watch(self._watcher, scope)
        job = Description(*pickle.loads(description))
        held = scope.own[_HELD] = []
        try:
            worker = self._assemble(job, scope, watch)
        except AnsibleError:
            # The controller makes the variables for a fork, unless it has already, and so raises the error as in stock.
            scope.hand_back(Lane.FORK, Reason.VARIABLES_FAILED)
            raise
        if any(name in worker._task_vars for name in self._session_variables):
            scope.hand_back(Lane.FORK, Reason.SESSION_ISOLATION)
        del scope.own[_HELD]
        for payload in () if job.is_repeat else held:
            self._port.put_notice(payload)
        self._lookahead.begin(scope, worker._task, worker._task_vars)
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
        if len(sys.modules) != len(self._modules) and not scope.wanted:
            known, self._modules = self._modules, set(sys.modules)
            scope.note(ImportedFiles).extend(disk.sources_of(self._modules - known))

    def _assemble(self, job: Description, scope: Scope, watch: Watch) -> execution.StandIn:
        reader = self._replica.reader
        derived = reader.derived
        shared_task, shared_play, shared_context = reader.objects(job.objects)
        if job.objects not in derived:
            derived[job.objects] = clones.flattened(shared_task)
        shared_task = derived[job.objects]
        task, play = clones.of_task(shared_task), clones.shallow(shared_play)
        watch.roles = [task._role] if task._role else []
        while shared_task is not None:
            watch.add(vars(shared_task))
            shared_task = shared_task._parent
        _fold_into(play, [reader.value(place) for place in job.vars_files])
        if job.plugin_vars:
            scope.own[PLUGIN_VARS] = reader.load(job.plugin_vars)
        host = self._manager._inventory.get_host(job.host_name)
        hosts, all_hosts, *strategy_values = reader.value(job.host_lists)

        variables = self._manager.get_vars(play=play, host=host, task=task, _hosts=hosts, _hosts_all=all_hosts)
        from_strategy = dict(zip(STRATEGY_VARIABLES, strategy_values, strict=True))
        watch.add(from_strategy)
        variables.update(from_strategy)

        worker = execution.StandIn(self._attributes)
        worker._task, worker._task_vars, worker.worker_id = task, variables, job.slot
        # Upstream empties the host before it sends the result.
        worker._host = clones.shallow(host)
        worker._play_context = clones.of_object(shared_context)
        return worker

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
