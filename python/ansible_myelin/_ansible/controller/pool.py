"""The workers and their journal, which outlast a play when the next one can use them."""

import inspect
from typing import Any

from ansible.errors import AnsibleError
from ansible.utils.display import Display

from ansible_myelin._ansible.controller.lanes import Lanes
from ansible_myelin._ansible.controller.publisher import Publisher
from ansible_myelin._ansible.controller.variables import VariableRecorder
from ansible_myelin._ansible.installation import Installation
from ansible_myelin._insight.observer import Observer
from ansible_myelin._pool.controller import models
from ansible_myelin._pool.jobs import WorkerMain
from ansible_myelin._pool.reasons import Reason


class WorkerPool:
    def __init__(
        self,
        strategy: Any,
        tqm: Any,
        installation: Installation,
        observer: Observer,
        recorder: VariableRecorder,
        worker_main: WorkerMain,
    ) -> None:
        self.tqm = tqm
        # Another strategy may have wrapped Ansible in other ways, as Mitogen's do.
        self.strategy_class = type(strategy)
        self.observer, self.recorder = observer, recorder
        # Between the plays of a playbook only Ansible runs. A program that runs plays itself may change anything.
        self.outlasts_plays = _is_in_playbook()
        manager, inventory, loader = tqm.get_variable_manager(), tqm.get_inventory(), tqm.get_loader()
        self.publisher = Publisher(manager, inventory, loader, installation.snapshots, recorder)
        self.lanes = Lanes(installation, self.publisher, manager)
        try:
            self.model = models.BY_NAME[installation.settings.process_model](worker_main, tqm._forks, Display().warning)
        except OSError as error:
            raise AnsibleError(f"Myelin cannot start any worker: {error}. Raise the limit (ulimit -n).") from None
        self.shared_cache = installation.shared_cache
        self.is_open = True

    def close(self, reason: Reason | None = None) -> None:
        """`reason` is given if other workers will take the place of these."""
        self.is_open = False
        try:
            self.model.clean_up(reason)
        finally:
            self.observer.tally.workers_started += self.model.workers_started
            self.observer.tally.workers_replaced += self.model.workers_replaced
            self.publisher.close()
            # Ansible's objects have reference cycles, which would keep the model's file descriptors open.
            del self.model


def _is_in_playbook() -> bool:
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__") != "ansible.executor.playbook_executor":
        frame = frame.f_back
    return frame is not None
