"""One change to upstream, declared on the method of a `PatchSet` that makes it."""

import enum
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from ansible_myelin._patching import targets
from ansible_myelin._patching.releases import EVERY_RELEASE, Releases

Function = Callable[..., Any]
Undo = Callable[[], None]
_Method = TypeVar("_Method", bound=Function)
_UNSET: Any = object()


class Kind(enum.Enum):
    AROUND = enum.auto()
    REPLACES = enum.auto()
    ON_INSTANCE = enum.auto()


@dataclass(frozen=True)
class Patch:
    kind: Kind
    target: str
    method: str
    reason: str
    releases: Releases
    # The target need not be there yet: a builtin that a module is given its own of, or a special method.
    is_new: bool = False
    # Each subclass of the target's class gets its own.
    in_subclasses: bool = False

    def install(self, method: Function) -> Iterator[Undo]:
        """Make each change, and give the way to undo it."""
        owner, name = targets.owner_of(self.target), targets.attribute_of(self.target)
        if self.kind is Kind.AROUND:
            yield _wrap(owner, name, method)
        elif self.in_subclasses:
            # All are worked out first, since a class would inherit what its parent had been given.
            for kind, value in [(kind, method(kind)) for kind in _family(owner)]:
                yield assign(kind, name, value)
        else:
            yield assign(owner, name, method(getattr(owner, name, None)))


def _family(kind: type) -> dict[type, None]:
    children: list[type] = type.__subclasses__(kind)
    return {kind: None} | {each: None for child in children for each in _family(child)}


def assign(owner: Any, name: str, value: Any) -> Undo:
    before = owner.__class__ if name == "__class__" else vars(owner).get(name, _UNSET)
    setattr(owner, name, value)

    def undo() -> None:
        # Whoever has replaced it since has the last word.
        if vars(owner).get(name, type(owner)) is value:
            if before is _UNSET:
                delattr(owner, name)
            else:
                setattr(owner, name, before)

    return undo


def _call_through(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    return original(*args, **kwargs)


def _wrap(owner: Any, name: str, wrapper: Function) -> Undo:
    original = getattr(owner, name)

    @functools.wraps(original)
    def patched(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    is_static = isinstance(vars(owner).get(name), staticmethod)
    restore = assign(owner, name, staticmethod(patched) if is_static else patched)

    def undo() -> None:
        # A later wrapper, or a module that imported the name, may still call this one.
        nonlocal wrapper
        wrapper = _call_through
        restore()

    return undo


def _declaring(kind: Kind, target: str, reason: str, releases: Releases, **how: bool) -> Callable[[_Method], _Method]:
    def declare(method: _Method) -> _Method:
        vars(method).setdefault("patches", []).insert(0, Patch(kind, target, method.__name__, reason, releases, **how))
        return method

    return declare


def around(target: str, reason: str, releases: Releases = EVERY_RELEASE) -> Callable[[_Method], _Method]:
    """Each call of the target goes to the method, which gets the original before the arguments."""
    return _declaring(Kind.AROUND, target, reason, releases)


def replaces(
    target: str, reason: str, releases: Releases = EVERY_RELEASE, *, is_new: bool = False, in_subclasses: bool = False
) -> Callable[[_Method], _Method]:
    """The method is called once with the target's value, or with each class, and gives what takes its place."""
    return _declaring(Kind.REPLACES, target, reason, releases, is_new=is_new, in_subclasses=in_subclasses)


def on_instance(target: str, reason: str, releases: Releases = EVERY_RELEASE) -> Callable[[_Method], _Method]:
    """As `replaces`, for an attribute of one object, which is given to `PatchSet.apply` when it exists."""
    return _declaring(Kind.ON_INSTANCE, target, reason, releases)
