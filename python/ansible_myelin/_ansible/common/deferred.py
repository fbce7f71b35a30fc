"""A job's variables, not made yet."""

from collections.abc import Callable, Iterator, MutableMapping
from typing import Any

_ARGUMENTS = {"play", "host", "task", "_hosts", "_hosts_all"}


def is_for_a_job(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Whether `get_vars` was called as a strategy calls it."""
    return not args and kwargs.keys() == _ARGUMENTS and all(kwargs.values())


class DeferredVariables(MutableMapping[str, Any]):
    """A job's variables, made on first read. The controller seldom reads them, and a kept worker makes its own."""

    def __init__(self, make: Callable[[], dict[str, Any]]) -> None:
        self._make = make
        self.added: dict[str, Any] = {}
        self.made: dict[str, Any] | None = None

    def real(self) -> dict[str, Any]:
        if self.made is None:
            # In place, since `|` would drop the tags that merging lends the variables.
            self.made = self._make()
            self.made.update(self.added)
        return self.made

    def __bool__(self) -> bool:
        return True

    def __setitem__(self, name: str, value: Any) -> None:
        (self.added if self.made is None else self.made)[name] = value

    def __getitem__(self, name: str) -> Any:
        return self.added[name] if self.made is None and name in self.added else self.real()[name]

    def __delitem__(self, name: str) -> None:
        del self.real()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.real())

    def __len__(self) -> int:
        return len(self.real())


def real(variables: Any) -> Any:
    return variables.real() if isinstance(variables, DeferredVariables) else variables
