"""A native process layer for Ansible controllers. Importing it imports neither Ansible nor Mitogen."""

from ansible_myelin._native import Listener, ResultQueue, Spawner

__all__ = ["Listener", "ResultQueue", "Spawner", "install"]


def install() -> None:
    """Turn Myelin on for every play that starts from now on. Further calls do nothing."""
    from ansible_myelin._ansible import switch

    switch.turn_on()
