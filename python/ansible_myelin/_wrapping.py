"""Putting a function around one of upstream's."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

Function = Callable[..., Any]


def around(owner: Any, name: str) -> Callable[[Function], Function]:
    """Replace `owner.name` with the decorated function, which gets the original as its first argument."""

    def install(wrapper: Function) -> Function:
        original = getattr(owner, name)

        @functools.wraps(original)
        def replacement(*args: Any, **kwargs: Any) -> Any:
            return wrapper(original, *args, **kwargs)

        setattr(owner, name, replacement)
        return wrapper

    return install


def parameters(function: Function) -> list[str]:
    return list(inspect.signature(function).parameters)
