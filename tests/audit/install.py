"""Turning the audit on."""

from ansible_myelin._patching import register

from . import bugs, controller, effects, hits, lookups, worker


def install() -> None:
    """Call it after everything else is installed, so that it sees what the rest does."""
    bugs.install()
    effects.listen()
    lookups.install()
    register.install_all([effects.Withholding(), hits.Hits(), controller.Pictures(), worker.Jobs()])
