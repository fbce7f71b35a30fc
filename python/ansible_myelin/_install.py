"""Joins the Ansible half and the Mitogen half, neither of which imports the other."""

import functools
import importlib.util
import sys

from ansible_myelin._ansible.enabled import is_enabled
from ansible_myelin._patching import Need, PatchSet, Selection, register
from ansible_myelin._settings import Settings

# Named here, so that a run without Mitogen can check the setting and import none of it.
MITOGEN_OPTIMISATIONS = ("module_scans",)


@functools.cache
def turn_on() -> bool:
    """False means that Myelin is not enabled, or has stood down."""
    if not is_enabled():
        return False
    from ansible_myelin._ansible import switch

    return switch.turn_on(_check_strategy, _prepare_play, MITOGEN_OPTIMISATIONS)


def ansible_patch_sets() -> list[type[PatchSet]]:
    from ansible_myelin._ansible import assembly
    from ansible_myelin._ansible.controller import launcher, recap
    from ansible_myelin._ansible.timing import costs
    from ansible_myelin._mitogen.transport import Carrying, Transport

    return [launcher.Launcher, recap.RecapObserver, Transport, Carrying, *assembly.PATCH_SETS, *costs.PATCH_SETS]


def mitogen_patch_sets() -> list[type[PatchSet]]:
    from ansible_myelin._mitogen import model
    from ansible_myelin._mitogen.mux import module_scans
    from ansible_myelin._mitogen.worker import containers, planning

    in_workers = planning.Planning, containers.ContainerCommands
    return [*model.ESSENTIAL, *in_workers, module_scans.ModuleScans]


def _check_strategy(name: str) -> str | None:
    # Mitogen may be reachable only through its strategy plugin, and is then checked when that has loaded.
    if "mitogen" not in name or importlib.util.find_spec("mitogen") is None:
        return None
    from ansible_myelin._mitogen import support

    return support.problem()


def _prepare_play(settings: Settings, selection: Selection) -> str | None:
    return _prepare_strategy(selection) or _prepare_transport(settings)


def _start_muxes() -> list[str] | str:
    from ansible_myelin._mitogen import support

    if reason := support.problem_of_transport():
        return f"{reason} Run: {support.INSTALL}"
    from ansible_myelin._mitogen import model

    return model.start_muxes()


def _prepare_transport(settings: Settings) -> str | None:
    from ansible_myelin._ansible.compat import support
    from ansible_myelin._mitogen.transport import Transport

    if not (transport := register.find(Transport)):
        if problem := Transport.problem():
            return support.not_as_expected(problem)
        (transport := Transport(settings, _start_muxes)).install()
    transport.prepare_play()
    return None


def _prepare_strategy(selection: Selection) -> str | None:
    # A Mitogen strategy has imported this by the time that its play begins. Nothing else should pay for it.
    if "ansible_mitogen.strategy" not in sys.modules:
        return None
    from ansible_myelin._mitogen import support

    if reason := support.problem():
        return reason
    from ansible_myelin._mitogen.model import Strategies

    if not register.find(Strategies):
        kinds = mitogen_patch_sets()
        selection.examine(kind for kind in kinds if kind.need is Need.KEPT_WORKERS)
        register.install_all(
            [Strategies(), *(kind() for kind in kinds if kind.need is Need.SPEED and selection.takes(kind))]
        )
    return None
