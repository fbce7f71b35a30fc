"""Finding what a target names: `module:dotted.name`, with `(a, b)` after it if it must have those parameters."""

import functools
import importlib
import inspect
import os
import sys
from collections.abc import Iterable
from types import FunctionType
from typing import Any

from ansible_myelin._patching.releases import PROJECTS

_NO_STRANGERS = frozenset({*PROJECTS, "ansible_collections", "ansible_myelin", "markupsafe", *sys.stdlib_module_names})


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
    methods = vars(layer).values() if isinstance(layer, type) else [layer]
    return next(filter(None, (stranger_in(method) for method in methods if hasattr(type(method), "__get__"))), None)


def stranger_in(function: Any) -> str | None:
    """The same for a function that is at hand."""
    layer, seen = function, set()
    while layer is not None and id(layer) not in seen:
        seen.add(id(layer))
        # A wrapper can borrow a function's name and module, but not its globals.
        home = layer.__globals__ if type(layer) is FunctionType else {"__name__": type(layer).__module__}
        # Generated code, such as a dataclass's, has no module.
        name = str(home.get("__name__", "builtins"))
        if name.partition(".")[0] not in _NO_STRANGERS or name == "unittest.mock" or _is_users_plugin(home):
            return name
        layer = (
            layer.func
            if isinstance(layer, functools.partial | functools.partialmethod)
            else getattr(layer, "__wrapped__", None)
        )
    return None


def _is_users_plugin(home: dict[str, Any]) -> bool:
    """Those are imported under Ansible's names."""
    if not str(home.get("__name__")).startswith(("ansible.plugins.", "ansible_collections.")) or "__file__" not in home:
        return False
    packages = filter(None, map(sys.modules.get, ("ansible", "ansible_mitogen")))
    return not str(home["__file__"]).startswith(tuple(package.__path__[0] + os.sep for package in packages))
