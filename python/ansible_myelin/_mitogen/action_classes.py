"""Making each of Mitogen's action classes once. It makes a new one at each look-up, five times a job.

A class is keyed by its name and its bases, which are all that it is made from, so it is never stale.
"""

import functools
from typing import Any

import ansible_mitogen.strategy


@functools.lru_cache(maxsize=1024)
def _subclass(name: str, bases: tuple[type, ...]) -> type:
    return type(name, bases, {})


def _type(*args: Any) -> Any:
    return _subclass(*args[:2]) if len(args) == 3 and not args[2] else type(*args)


def install() -> None:
    vars(ansible_mitogen.strategy)["type"] = _type
