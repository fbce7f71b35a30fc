"""Turning Myelin on, or standing down. It imports none of Ansible's internals until the release is known to suit."""

import functools
from collections.abc import Callable, Iterable

from ansible import constants
from ansible.errors import AnsibleError
from ansible.utils.display import Display

from ansible_myelin import _settings
from ansible_myelin._ansible.compat import support
from ansible_myelin._patching import Selection

_display = Display()


def _stand_down(settings: _settings.Settings, reason: str) -> None:
    if settings.required:
        raise AnsibleError(f"Myelin is required, but cannot run: {reason}")
    _display.warning(f"Myelin is off: {reason}")


def turn_on(
    check_strategy: Callable[[str], str | None],
    prepare_play: Callable[[_settings.Settings, Selection], str | None],
    other_optimisations: Iterable[str],
) -> bool:
    """Each function gives a reason to stand down: the first for the default strategy, the second before each play."""
    try:
        settings = _settings.load(constants.CONFIG_FILE)
        for message in settings.warnings:
            _display.warning(message)
        if reason := support.problem() or check_strategy(constants.DEFAULT_STRATEGY):
            _stand_down(settings, reason)
            return False

        try:
            from ansible_myelin._ansible import assembly, speed
        except (ImportError, AttributeError) as error:
            _stand_down(settings, support.not_as_expected(str(error)))
            return False
        for message in settings.optimisations.warnings(
            [*(kind.name for kind in speed.OPTIMISATIONS), "loops", *other_optimisations]
        ):
            _display.warning(message)
        return assembly.Assembly(settings, prepare_play, functools.partial(_stand_down, settings)).install()
    except _settings.SettingsError as error:
        raise AnsibleError(str(error)) from None
