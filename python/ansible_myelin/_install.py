"""Joins the Ansible half and the Mitogen half, neither of which imports the other."""

import importlib.util
import sys


def turn_on() -> bool:
    """False means that Myelin has stood down."""
    from ansible_myelin._ansible import switch

    return switch.turn_on(_check_strategy, _prepare_play)


def _check_strategy(name: str) -> str | None:
    # Mitogen may be reachable only through its strategy plugin, and is then checked when that has loaded.
    if "mitogen" not in name or importlib.util.find_spec("mitogen") is None:
        return None
    from ansible_myelin._mitogen import support

    return support.problem()


def _prepare_play() -> str | None:
    # A Mitogen strategy has imported this by the time that its play begins. Nothing else should pay for it.
    if "ansible_mitogen.strategy" not in sys.modules:
        return None
    from ansible_myelin._mitogen import support

    if reason := support.problem():
        return reason
    from ansible_myelin._mitogen import action_classes, model

    model.replace_mitogens()
    action_classes.install()
    return None
