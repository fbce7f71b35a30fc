"""Finding what a target names: `module:dotted.name`, with `(a, b)` after it if it must have those parameters."""

import functools
import importlib
import inspect
import sys
from collections.abc import Iterable
from types import FunctionType
from typing import Any

from ansible_myelin._patching.releases import PROJECTS

_NO_STRANGERS = frozenset({*PROJECTS, "ansible_collections", "ansible_myelin", *sys.stdlib_module_names})


def name_of(target: str) -> str:
    return target.partition("(")[0].replace(":", ".")


def attribute_of(target: str) -> str:
    return name_of(target).rpartition(".")[2]


def owner_of(target: str) -> Any:
    module, _, path = target.partition("(")[0].partition(":")
    return functools.reduce(getattr, path.split(".")[:-1], importlib.import_module(module))


def parameters(function: Any) -> list[str]:
    return list(inspect.signature(function).parameters)


def first_missing(targets: Iterable[str]) -> str | None:
    """Describe the first target that is not there, or lacks a parameter."""
    for target in targets:
        wanted = target.partition("(")[2].rstrip(")").replace(",", " ").split()
        try:
            found = getattr(owner_of(target), attribute_of(target))
            names = parameters(found) if wanted else []
        except (ImportError, AttributeError, TypeError, ValueError):
            return f"{name_of(target)} is missing"
        for name in wanted:
            if name not in names:
                return f"{name_of(target)} has no parameter {name!r}"
    return None


def patched_by(target: str) -> str | None:
    """The module of another tool that has wrapped or replaced the function. This imports nothing."""
    module, _, path = target.partition(":")
    layer: Any = sys.modules.get(module)
    for name in path.split("."):
        layer = inspect.getattr_static(layer, name, None)
    return stranger_in(layer, module)


def stranger_in(function: Any, module: str) -> str | None:
    """The same for a function of `module` that is at hand."""
    layer, seen = function, set()
    while layer is not None and id(layer) not in seen:
        seen.add(id(layer))
        # A wrapper can borrow a function's name and module, but not its globals.
        home = str(layer.__globals__.get("__name__") if type(layer) is FunctionType else type(layer).__module__)
        if home.partition(".")[0] not in _NO_STRANGERS or _is_plugin(home, module):
            return home
        layer = getattr(layer, "__wrapped__", None)
    return None


def _is_plugin(home: str, module: str) -> bool:
    """Users' callbacks and strategies are imported under Ansible's names."""
    return home != module and home.startswith(
        ("ansible.plugins.callback.", "ansible.plugins.strategy.", "ansible_collections.")
    )
