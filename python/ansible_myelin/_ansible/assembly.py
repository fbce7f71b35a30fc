"""Putting the parts together. This is where the controller is given its workers' code."""

import importlib
import logging
import os
from collections.abc import Callable
from typing import Any

from ansible.utils.display import Display

from ansible_myelin import _ansible, _settings
from ansible_myelin._ansible import speed
from ansible_myelin._ansible.common.events import Events
from ansible_myelin._ansible.common.warned import Warnings
from ansible_myelin._ansible.compat import features, support
from ansible_myelin._ansible.compat.write_locks import WriteLocks
from ansible_myelin._ansible.controller import hooks
from ansible_myelin._ansible.controller.changes import Changes
from ansible_myelin._ansible.controller.first_process import FirstProcess
from ansible_myelin._ansible.controller.session import Queues
from ansible_myelin._ansible.controller.variables import VariableRecorder
from ansible_myelin._ansible.installation import Installation
from ansible_myelin._ansible.loops.patches import Loops
from ansible_myelin._ansible.plugins.vetting import Vetting
from ansible_myelin._ansible.variables import Variables
from ansible_myelin._ansible.worker.execution import InventoryTurns, Timeouts
from ansible_myelin._ansible.worker.main import Worker
from ansible_myelin._ansible.worker.per_job import JobState
from ansible_myelin._ansible.worker.replica import Replica
from ansible_myelin._ansible.worker.shared_values import SharedValues
from ansible_myelin._ansible.worker.threads import Threads
from ansible_myelin._insight.observer import Observer
from ansible_myelin._patching import Need, PatchSet, Selection, register
from ansible_myelin._pool.companions import companions
from ansible_myelin._pool.controller import stop_signals

PATCH_SETS: tuple[type[PatchSet], ...] = (
    *(hooks.Controller, Queues, FirstProcess, WriteLocks, Timeouts, InventoryTurns, Events, Warnings, Vetting),
    *(Variables, VariableRecorder, Changes, Worker, Replica, SharedValues, JobState, Threads),
    *speed.OPTIMISATIONS,
    Loops,
)

_display = Display()


class _ToDisplay(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _display.vvv(f"myelin {os.getpid()}: {record.getMessage()}")


def _show_log_at_high_verbosity() -> None:
    logger = logging.getLogger("ansible_myelin")
    if _display.verbosity >= 3 and not logger.handlers:
        logger.addHandler(_ToDisplay())
        logger.setLevel(logging.DEBUG)
        logger.propagate = False


class Assembly:
    def __init__(
        self,
        settings: _settings.Settings,
        prepare_play: Callable[[_settings.Settings, Selection], str | None],
        stand_down: Callable[[str], None],
    ) -> None:
        """`prepare_play` is called before each play, and may give a reason to stand down for it."""
        self._settings, self._prepare_play, self._stand_down = settings, prepare_play, stand_down
        self._observer = Observer(settings, _display.warning, features.mask)
        self._selection = Selection(settings.optimisations.includes, self._observer.tally.optimisations_off)
        self._installation = Installation(settings)

    def install(self) -> bool:
        self._selection.examine(PATCH_SETS)
        if problem := self._selection.problems.get(Need.EVERYTHING):
            self._stand_down(support.not_as_expected(problem))
            return False
        shared = self._installation
        worker_main = Worker(shared).main
        controller = hooks.Controller(shared, self._observer, worker_main, self._accepts_play)
        # The order is that of the wrappers, from the inside out.
        patch_sets: list[PatchSet] = [shared.warnings, Events()]
        if profile := self._observer.profile:
            from ansible_myelin._ansible.timing import costs

            patch_sets += costs.patch_sets(profile.own_meter)
        patch_sets += [kind(shared) for kind in speed.OPTIMISATIONS if self._selection.takes(kind)]
        patch_sets += [Loops(shared.vetting.is_vetted)] if self._selection.takes(Loops) else []
        patch_sets += [shared.vetting, WriteLocks(), controller, Variables(controller.recorder)]
        if Need.KEPT_WORKERS not in self._selection.problems:
            patch_sets += [controller.recorder, Changes(controller.recorder, controller.publisher, shared)]
        if os.getpid() == 1:
            stop_signals.obey_as_first_process()
            patch_sets.append(FirstProcess())
        register.install_all(patch_sets)
        companions.output_lock = _display._lock
        if tests := os.environ.get("_MYELIN_AUDIT"):
            # The audit is in a checkout's tests, and counts as Myelin's own code.
            _ansible.__path__.append(tests)
            importlib.import_module(f"{_ansible.__name__}.audit.install").install()
        return True

    def _accepts_play(self, strategy: Any) -> bool:
        reason = (
            self._prepare_play(self._settings, self._selection)
            or hooks.starts_its_own_workers(strategy)
            or hooks.replaced_worker()
        )
        if reason:
            self._stand_down(reason)
            return False
        # Only now is the command line sure to have been parsed, and every callback imported.
        _show_log_at_high_verbosity()
        self._selection.drop_conflicts()
        if problem := self._selection.problems.get(Need.KEPT_WORKERS):
            self._installation.upstream_has_changed = True
            if self._settings.process_model != "forking":
                _display.warning(f"Myelin forks every job, because {problem}. Upgrade Myelin to keep its workers.")
        return True
