"""Patches that make sense only together, with the state that they share. They go on and come off as one."""

import contextlib
import enum
import functools
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from ansible_myelin._patching import fingerprints, targets
from ansible_myelin._patching.patch import Function, Kind, Patch, Undo, assign
from ansible_myelin._patching.releases import EVERY_RELEASE, Releases

_Set = TypeVar("_Set", bound="PatchSet")
_Method = TypeVar("_Method", bound=Function)


class Process(enum.Flag):
    CONTROLLER = enum.auto()
    WORKER = enum.auto()
    MUX = enum.auto()


class Need(enum.Enum):
    """Who needs a set, which decides what happens when upstream is not as it expects."""

    EVERYTHING = "Myelin stands down"
    KEPT_WORKERS = "jobs are forked"
    SPEED = "the optimisation is off"
    REPORT = "the report lacks those figures"
    TRANSPORT = "stock's transport is used"


class Event(list[Callable[..., object]]):
    def __call__(self, *args: Any) -> None:
        for listener in self:
            listener(*args)


def listens_to(event: Event) -> Callable[[_Method], _Method]:
    """The method hears the event for as long as its set is installed."""

    def declare(method: _Method) -> _Method:
        vars(method).setdefault("events", []).append(event)
        return method

    return declare


class PatchSet:
    name: ClassVar[str]
    need: ClassVar[Need]
    # Where its code runs. A child inherits what the controller has installed.
    processes: ClassVar[Process]
    # For a set that patches nothing, and only relies on upstream or listens to events.
    purpose: ClassVar[str] = ""
    releases: ClassVar[Releases] = EVERY_RELEASE
    # Names that it uses beside its targets, which must exist.
    uses: ClassVar[tuple[str, ...]] = ()
    # The functions and classes that it skips, caches or re-implements, whose bodies must be ones that have been read.
    relies_on: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def patches(cls) -> list[Patch]:
        return [patch for method in vars(cls).values() for patch in getattr(method, "__dict__", {}).get("patches", ())]

    @classmethod
    def missing(cls) -> str | None:
        """A name or a parameter that this set needs, and upstream lacks."""
        present = (each for each in cls.patches() if each.releases and each.kind is not Kind.ON_INSTANCE)
        needed = (*(each.target for each in present if not each.is_new), *cls.uses)
        return targets.first_missing(needed) if cls.releases else None

    @classmethod
    def changed(cls) -> str | None:
        """The bodies that this set relies on, and that have not been read."""
        names = fingerprints.changed(cls.relies_on) if cls.releases else []
        return f"{', '.join(names)} {'has' if len(names) == 1 else 'have'} changed" if names else None

    @classmethod
    def problem(cls) -> str | None:
        return cls.changed() or cls.missing()

    @classmethod
    def conflict(cls) -> str | None:
        """Another tool's patch, which this set would skip."""
        for target in cls.relies_on if cls.releases else ():
            if module := targets.patched_by(target):
                return f"{module} has patched {targets.name_of(target)}"
        return None

    def install(self) -> None:
        register.install(self)

    def undo(self) -> None:
        register.undo(self)

    def apply(self, method: Function, instance: Any, *args: Any, attribute: str | None = None) -> Undo:
        """Make a change that `method` declares with `on_instance`. It names `attribute` if it declares several."""
        declared = [targets.attribute_of(patch.target) for patch in vars(method)["patches"]]
        (name,) = (name for name in declared if attribute in (None, name))
        return assign(instance, name, method(getattr(instance, name), *args))


class Register:
    def __init__(self) -> None:
        self.installed: dict[PatchSet, contextlib.ExitStack] = {}
        self._by_class: dict[type, Any] = {}

    def find(self, kind: type[_Set]) -> _Set | None:
        found: _Set | None = self._by_class.get(kind)
        return found

    def install(self, patch_set: PatchSet) -> None:
        """If any part fails, none stays."""
        kind = type(patch_set)
        if self.find(kind):
            raise RuntimeError(f"the patches called {kind.name} are installed already")
        if not kind.releases:
            return
        with contextlib.ExitStack() as undoing:
            for patch in kind.patches():
                if patch.releases and patch.kind is not Kind.ON_INSTANCE:
                    for undo in patch.install(getattr(patch_set, patch.method)):
                        undoing.callback(undo)
            for name, method in vars(kind).items():
                for event in getattr(method, "__dict__", {}).get("events", ()):
                    event.append(listener := getattr(patch_set, name))
                    undoing.callback(functools.partial(event.remove, listener))
            self._by_class[kind] = patch_set
            undoing.callback(self._by_class.pop, kind)
            self.installed[patch_set] = undoing.pop_all()

    def install_all(self, patch_sets: list[PatchSet]) -> None:
        with contextlib.ExitStack() as undoing:
            for patch_set in patch_sets:
                self.install(patch_set)
                undoing.callback(self.undo, patch_set)
            undoing.pop_all()

    def undo(self, patch_set: PatchSet) -> None:
        if undoing := self.installed.pop(patch_set, None):
            undoing.close()


# Upstream's modules are one for each process, and so is the record of what has been done to them.
register = Register()
