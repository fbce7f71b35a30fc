"""A native process layer for Ansible controllers. Importing it imports neither Ansible nor Mitogen."""

from ansible_myelin._native import Listener, ResultQueue, Spawner
from ansible_myelin._run_in_fork import run_in_fork

__all__ = ["Listener", "ResultQueue", "Spawner", "install", "run_in_fork"]


def install() -> None:
    """Turn Myelin on for every play that starts from now on. Further calls do nothing."""
    from ansible_myelin import _install

    _install.turn_on()
