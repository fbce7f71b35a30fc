"""Turning Myelin on, or standing down."""

import logging
import os
from collections.abc import Callable
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.utils.display import Display

from ansible_myelin import _settings
from ansible_myelin._ansible import support
from ansible_myelin._insight.observer import Observer
from ansible_myelin._pool import companions, stop_signals
from ansible_myelin._wrapping import Function, around

_display = Display()
# None until it has been tried.
_is_on: bool | None = None


class _ToDisplay(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _display.vvv(f"myelin {os.getpid()}: {record.getMessage()}")


def stand_down(settings: _settings.Settings, reason: str) -> None:
    if settings.required:
        raise AnsibleError(f"Myelin is required, but cannot run: {reason}")
    _display.warning(f"Myelin is off: {reason}")


def turn_on(check_strategy: Callable[[str], str | None], prepare_play: Callable[[], str | None]) -> bool:
    """Each gives a reason to stand down: the first for the default strategy, the second before each play."""
    global _is_on
    if _is_on is None:
        try:
            _is_on = _turn_on(_settings.load(constants.CONFIG_FILE), check_strategy, prepare_play)
        except _settings.SettingsError as error:
            raise AnsibleError(str(error)) from None
    return _is_on


def _turn_on(
    settings: _settings.Settings, check_strategy: Callable[[str], str | None], prepare_play: Callable[[], str | None]
) -> bool:
    for message in settings.warnings:
        _display.warning(message)
    if reason := support.problem() or check_strategy(constants.DEFAULT_STRATEGY):
        stand_down(settings, reason)
        return False
    observer = Observer(settings, _display.warning)
    companions.output_lock = _display._lock
    if os.getpid() == 1:
        _obey_stop_signals()

    from ansible_myelin._ansible import strategies

    strategies.install(settings, observer, prepare_play)
    return True


def _obey_stop_signals() -> None:
    from ansible.executor.task_queue_manager import TaskQueueManager

    stop_signals.obey_as_first_process()

    @around(TaskQueueManager, "__init__")
    def obey_again(initialise: Function, *args: Any, **kwargs: Any) -> None:
        # Newer releases set their own handlers here.
        initialise(*args, **kwargs)
        stop_signals.obey_as_first_process()


def show_log_at_high_verbosity() -> None:
    """Called once the command line has been parsed, which under the launcher is after Myelin is on."""
    logger = logging.getLogger("ansible_myelin")
    if _display.verbosity >= 3 and not logger.handlers:
        logger.addHandler(_ToDisplay())
        logger.setLevel(logging.DEBUG)
        logger.propagate = False
