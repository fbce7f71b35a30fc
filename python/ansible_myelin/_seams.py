"""Checking that upstream's internals are as Myelin expects, before it changes any of them."""

import functools
import importlib
from collections.abc import Iterable

from ansible_myelin._wrapping import parameters


def first_broken(seams: Iterable[str]) -> str | None:
    """Describe the first seam that does not hold.

    A seam is `module:dotted.name`, or `module:dotted.name(a, b)` for a function that must have those parameters.
    """
    for seam in seams:
        target, _, wanted = seam.partition("(")
        module, _, path = target.partition(":")
        try:
            found = functools.reduce(getattr, path.split("."), importlib.import_module(module))
            names = parameters(found) if wanted else []  # type: ignore[arg-type]
        except (ImportError, AttributeError, TypeError, ValueError):
            return f"{module}.{path} is missing"
        for name in wanted.rstrip(")").replace(",", " ").split():
            if name not in names:
                return f"{module}.{path} has no parameter {name!r}"
    return None
