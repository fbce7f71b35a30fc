"""A native process layer for Ansible controllers. Importing it imports neither Ansible nor Mitogen."""

import importlib as _importlib
import typing as _typing

if _typing.TYPE_CHECKING:
    from ansible_myelin._native import Listener, ResultQueue, Spawner
    from ansible_myelin._run_in_fork import run_in_fork

__all__ = ["Listener", "ResultQueue", "Spawner", "install", "run_in_fork"]

# Imported on first use, so that `enabled = false` loads no native code.
_HOMES = {"Listener": "_native", "ResultQueue": "_native", "Spawner": "_native", "run_in_fork": "_run_in_fork"}


def __getattr__(name: str) -> _typing.Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]


def install() -> None:
    """Turn Myelin on for every play that starts from now on, unless `enabled` is false. Further calls do nothing."""
    from ansible_myelin import _install

    _install.turn_on()
