"""The shape of an optimisation."""

from collections.abc import Callable
from typing import Any, TypeVar

from ansible_myelin._ansible.installation import Installation
from ansible_myelin._patching import Need, PatchSet, Process

_Value = TypeVar("_Value")


class Optimisation(PatchSet):
    need = Need.SPEED
    processes = Process.CONTROLLER | Process.WORKER

    def __init__(self, installation: Installation) -> None:
        self.vetting, self.warnings = installation.vetting, installation.warnings
        self.snapshots, self.shared_cache = installation.snapshots, installation.shared_cache
        # How often it has saved work in this process.
        self.hits = 0

    def hit(self, value: _Value, ask_upstream: Callable[..., _Value], *args: Any) -> _Value:
        """Every cached value is returned through this, where the audit compares it with `ask_upstream(*args)`."""
        self.hits += 1
        return value
