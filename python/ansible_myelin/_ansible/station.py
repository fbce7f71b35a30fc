"""The workers and their journal, which outlast a play when the next one can use them."""

import inspect
import os
from typing import Any

from ansible.errors import AnsibleError
from ansible.utils.display import Display

from ansible_myelin._ansible.publisher import Publisher
from ansible_myelin._insight.observer import Observer
from ansible_myelin._pool import models
from ansible_myelin._pool.reasons import Reason
from ansible_myelin._settings import Settings


class Station:
    def __init__(self, strategy: Any, tqm: Any, settings: Settings, observer: Observer) -> None:
        self.tqm = tqm
        # Another strategy may have wrapped Ansible in other ways, as Mitogen's do.
        self.strategy_class = type(strategy)
        self.observer = observer
        # Between the plays of a playbook only Ansible runs. A program that runs plays itself may change anything.
        self.outlasts_plays = _is_in_playbook()
        self.publisher = Publisher(tqm.get_variable_manager(), tqm.get_inventory(), tqm.get_loader())
        try:
            self.model = models.BY_NAME[settings.process_model](tqm._forks, Display().warning)
        except OSError as error:
            raise AnsibleError(f"Myelin cannot start any worker: {error}. Raise the limit (ulimit -n).") from None

    def close(self, reason: Reason | None = None) -> None:
        """`reason` is given if other workers will take the place of these."""
        _forget()
        try:
            self.model.clean_up(reason)
        finally:
            self.observer.tally.workers_started += self.model.workers_started
            self.observer.tally.workers_replaced += self.model.workers_replaced
            self.publisher.close()
            # Ansible's objects refer to each other in circles, which would keep the descriptors open.
            del self.model


current: Station | None = None


def _forget() -> None:
    global current
    current = None


os.register_at_fork(after_in_child=_forget)


def _is_in_playbook() -> bool:
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__") != "ansible.executor.playbook_executor":
        frame = frame.f_back
    return frame is not None


def close() -> None:
    if current:
        current.close(Reason.NEW_STRATEGY)


def open_for(strategy: Any, tqm: Any, settings: Settings, observer: Observer) -> Station:
    global current
    if current is None or current.tqm is not tqm or current.strategy_class is not type(strategy):
        close()
        current = Station(strategy, tqm, settings, observer)
    return current
