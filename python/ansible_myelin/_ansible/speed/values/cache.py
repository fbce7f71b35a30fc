"""Recording what a rendering reads, and giving its value again while all of that is unchanged."""

import contextvars
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from ansible_myelin import _native
from ansible_myelin._ansible.compat import value_types
from ansible_myelin._ansible.speed.base import Optimisation
from ansible_myelin._ansible.speed.values import copies, paths
from ansible_myelin._ansible.speed.values.inputs import Inputs, Reads
from ansible_myelin._ansible.speed.values.paths import Path

_MOST_BYTES = 24 << 20
_MOST_FOR_ONE = 1 << 20
# After more cache misses in a row than this, only one in `_RETRY_EVERY` of a template's renderings is recorded.
_MOST_MISSES = 8
_RETRY_EVERY = 16
# Cached in place of a value that is the template source itself, unrendered. An equal source may have another type or
# position in a file, so each caller gets its own back.
_SOURCE_ITSELF = object()


class Rendering:
    """A rendering that is in progress."""

    __slots__ = ("context", "effects", "excused", "has_called", "inputs", "is_tracked", "outer", "request", "variables")

    def __init__(self, request: "Request", outer: "Rendering | None") -> None:
        self.request, self.variables, self.outer = request, request.variables, outer
        self.inputs = Inputs()
        # What it did beside giving a value, which must be done again with each reuse.
        self.effects: dict[Any, Any] = {}
        self.is_tracked = True
        # How many warnings came from making other hosts' variables. Validating a cache hit gives those again.
        self.excused = 0
        self.has_called = False
        # Jinja's context for the text itself, and not for a macro from elsewhere.
        self.context: Any = None

    def excuse(self, warnings: int) -> None:
        link: Rendering | None = self
        while link and warnings:
            link.excused += warnings
            link = link.outer

    def reads_of(self, variables: dict[str, Any]) -> Reads | None:
        """Where reads of these variables belong. Any but its own have come through `hostvars`."""
        if variables is self.variables:
            return self.inputs.own
        name = variables.get("inventory_hostname")
        reads = self.inputs.hosts.get(name) if isinstance(name, str) else None
        self.is_tracked &= reads is not None
        return reads

    def include(self, inputs: Inputs, variables: dict[str, Any]) -> None:
        if self.is_tracked and (reads := self.reads_of(variables)) is not None:
            reads.update(inputs.own)
            if inputs.hosts:
                self.inputs.add_hosts_of(inputs)


current: contextvars.ContextVar[Rendering | None] = contextvars.ContextVar("myelin_rendering", default=None)


def untrack() -> None:
    """Something was read or done that is not recorded, so neither this rendering nor any around it is reused."""
    if rendering := current.get():
        rendering.is_tracked = False


class Request:
    """A template source to render. Each template engine has a subclass."""

    __slots__ = ("engine", "text", "variables")
    # Failures that follow from what was read, as a value does.
    ordinary_errors: tuple[type[BaseException], ...] = ()

    def __init__(self, engine: Any, text: str, variables: dict[str, Any]) -> None:
        self.engine, self.text, self.variables = engine, text, variables

    def render(self, rendering: Rendering | None) -> Any:
        raise NotImplementedError

    def repeat(self, effects: dict[Any, Any]) -> None:
        raise NotImplementedError

    def can_give_variables(self) -> bool:
        """Whether its value can be a variable's own container, for which a copy cannot stand in."""
        return False

    def paths_to(self, name: str) -> frozenset[Path] | None:
        """None if all of the variable counts."""
        return None


class _Entry(NamedTuple):
    inputs: Inputs
    value: Any
    effects: dict[Any, Any]


class _Entries:
    """The cache entries of one template source: the latest, and the latest for each host."""

    __slots__ = ("by_host", "last", "misses")

    def __init__(self) -> None:
        self.by_host: dict[str | None, _Entry] = {}
        self.last: _Entry | None = None
        self.misses = 0


class Cache:
    def __init__(self, optimisation: Optimisation, may_ask_hosts: Callable[[Any], bool]) -> None:
        self._optimisation, self._warnings = optimisation, optimisation.warnings
        self._may_ask_hosts = may_ask_hosts
        self._reader = _native.Reader(value_types.OBJECTS, value_types.SCALARS, value_types.CONTAINERS, _MOST_FOR_ONE)
        self.forget()

    def forget(self) -> None:
        self._entries: dict[Hashable, _Entries] = {}
        # The last read of each host's variable, which templates that read the same value share.
        self._reads: dict[tuple[object, Path], _native.Read] = {}
        self._size = 0

    def _grow(self, size: int) -> None:
        self._size += size
        if self._size > _MOST_BYTES:
            self.forget()

    def note_read(self, rendering: Rendering, variables: dict[str, Any], path: Path) -> None:
        reads = rendering.reads_of(variables)
        if reads is None or path in reads:
            return
        read = self._reads.get((None, path))
        if read is None or not read.matches(variables):
            place = _host_of(variables), path
            read = self._reads.get(place)
            if read is None or not read.matches(variables):
                if (read := self._reader.read(variables, path)) is None:
                    rendering.is_tracked = False
                    return
                self._grow(read.size + 300)
            self._reads[place] = self._reads[None, path] = read
        reads[path] = read

    def value_of(self, key: Hashable, request: Request) -> Any:
        """`key` has the template source, and everything but the variables that affects its rendering."""
        outer, variables = current.get(), request.variables
        if (entries := self._entries.get(key)) is None:
            entries = self._entries[key] = _Entries()
            self._grow(500 + len(request.text))
        host = _host_of(variables)
        own = entries.by_host.get(host)
        for entry in (own, entries.last) if own is not entries.last else (own,):
            if entry and self._holds(entry.inputs, variables):
                entries.misses = 0
                return self._reuse(entry, request, outer)

        if entries.misses > _MOST_MISSES and entries.misses % _RETRY_EVERY:
            entries.misses += 1
            return without_recording(request.render, None)
        rendering = Rendering(request, outer)
        value = self._record(rendering)
        if entry := self._entry_for(rendering, value):
            entries.by_host[host] = entries.last = entry
        entries.misses += own is not None or entry is None
        return value

    def _holds(self, inputs: Inputs, variables: dict[str, Any]) -> bool:
        if not _native.Read.all_match(inputs.own, variables):
            return False
        if not inputs.hosts:
            return True
        warnings, token = self._warnings.count, current.set(None)
        try:
            return self._may_ask_hosts(inputs.hostvars) and inputs.hosts_are_unchanged()
        finally:
            current.reset(token)
            if outer := current.get():
                outer.excuse(self._warnings.count - warnings)

    def _reuse(self, entry: _Entry, request: Request, outer: Rendering | None) -> Any:
        value = request.text if entry.value is _SOURCE_ITSELF else entry.value
        if value is not request.text and not copies.is_leaf(value):
            value = copies.Copy(None, request.engine, float("inf"))(value)
        value, effects = self._optimisation.hit((value, entry.effects), self._ask_upstream, request)
        if effects:
            request.repeat(effects)
        if outer:
            outer.include(entry.inputs, request.variables)
        return value

    def _ask_upstream(self, request: Request) -> tuple[Any, dict[Any, Any]]:
        return self._record(rendering := Rendering(request, None)), rendering.effects

    def _record(self, rendering: Rendering) -> Any:
        request, inputs, outer, has_ended = rendering.request, rendering.inputs, rendering.outer, False
        rendering.is_tracked = not paths.may_reach_inside_objects(request.text)
        warnings, token = self._warnings.count, current.set(rendering)
        try:
            value = request.render(rendering)
            has_ended = True
            return value
        except request.ordinary_errors:
            has_ended = True
            raise
        finally:
            current.reset(token)
            rendering.is_tracked = (
                rendering.is_tracked
                and has_ended
                and self._warnings.count == warnings + rendering.excused
                and (not inputs.hosts or self._may_ask_hosts(inputs.hostvars))
                # A method may have changed a variable itself.
                and (not rendering.has_called or self._holds(inputs, request.variables))
            )
            if outer and rendering.is_tracked:
                outer.include(inputs, request.variables)
            elif outer:
                outer.is_tracked = False

    def _entry_for(self, rendering: Rendering, value: Any) -> _Entry | None:
        if not rendering.is_tracked:
            return None
        copy = copies.Copy(rendering.request.engine, None, _MOST_FOR_ONE)
        try:
            kept = _SOURCE_ITSELF if value is rendering.request.text else copy(value)
        except (copies.UnfitError, RecursionError):
            return None
        self._grow(copy.size + rendering.inputs.size())
        return _Entry(rendering.inputs, kept, rendering.effects)


def without_recording(render: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Render without caching the value. Templates nested in it can still be cached."""
    untrack()
    return render(*args, **kwargs)


def _host_of(variables: dict[str, Any]) -> str | None:
    name = variables.get("inventory_hostname")
    return name if isinstance(name, str) else None
