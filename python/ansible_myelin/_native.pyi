"""The Rust layer. Every wait releases the GIL and lets Python's signal handlers run."""

import os
import socket
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NoReturn, TypeAlias, final

VERSION: str

@final
class Spawner:
    """Forks children that end when their parent does. Making one raises the soft limit on open files."""

    def spawn(self, fn: Callable[[], object], *, title: str | None = None) -> Child:
        """Run `fn` in a new process, which exits when it returns.

        Raises ChildProcessError, with the reason, if the child could not start, and OSError if the fork failed.
        """

    @staticmethod
    def _within_limit() -> Spawner:
        """One that leaves the limit on open files as it is."""

    def _spawn(
        self,
        body: Callable[[], object],
        *,
        title: str | None,
        prepare: Callable[[], object] | None = None,
        leftovers: Sequence[str] = (),
    ) -> Child:
        """As `spawn`. `prepare` is part of the child's start; an orphaned child removes the `leftovers` folders."""

@final
class Child:
    @property
    def pid(self) -> int: ...
    def wait(self, timeout: float | None = None) -> int:
        """The exit status, or the signal negated. Raises TimeoutError if the child is still running."""

    def _signal(self, number: int) -> None:
        """Does nothing once the child is reaped."""

@final
class Listener:
    """A Unix socket for this user alone, which greets Mitogen's clients."""

    def __new__(cls, path: str | os.PathLike[str] | None = None) -> Listener: ...
    @property
    def path(self) -> str: ...
    def accept(self, timeout: float | None = None) -> tuple[socket.socket, int, int]:
        """The next client's socket, its pid, and the context id that it was given. Raises TimeoutError."""

    def fileno(self) -> int:
        """Readable while `accept` has a client to give."""

    def close(self) -> None: ...

@final
class ResultQueue:
    """Carries pickled objects from many processes to the one that made it."""

    def writer(self) -> Writer:
        """A new channel. Make one for each process, before the fork."""

    def get(self, timeout: float | None = None) -> Any:
        """The next object. Raises queue.Empty after `timeout` seconds."""

    def get_many(self, timeout: float | None = None) -> list[Any]:
        """The objects that have arrived, at least one. Raises queue.Empty after `timeout` seconds."""

    def _watch(self, channel: int, child: Child) -> None:
        """Have `_poll` report the child's exit, after the channel's last message. The child is not reaped."""

    def _poll(self, timeout: float) -> list[tuple[int, int | None, bytes | None]]:
        """Wait once for (channel, tag, payload). A closed channel has no payload; an exit has no tag either."""

    def _reply(self, channel: int, tag: int, payload: bytes) -> None: ...
    def _wake(self) -> None: ...

@final
class Writer:
    def put(self, obj: object) -> None:
        """Pickle `obj` now and send it, waiting while the reader is behind."""

    @property
    def _channel(self) -> int: ...
    def _send(self, tag: int, payload: bytes) -> None: ...
    def _receive(self, timeout: float | None = None) -> tuple[int, bytes] | None:
        """The next reply. Raises EOFError when the reader has gone."""

    def _close(self) -> None:
        """Close this process's copy."""

# Encoding; destination, source, authority, handle and reply handle; payload.
_Message: TypeAlias = tuple[int, Sequence[int], bytes]

@final
class Link:
    """A worker's connection to a mux."""

    context_id: int
    mux_id: int
    mux_pid: int
    def __new__(cls, path: str) -> Link: ...
    def send(self, encoding: int, destination: int, handle: int, reply_to: int, payload: bytes) -> None: ...
    def receive(self, timeout: float | None) -> _Message | None: ...
    def hang_up(self) -> None: ...

@final
class Router:
    """The mux's forwarding thread: see src/router."""

    READ: ClassVar[int]
    LEASE: ClassVar[int]
    RELEASE: ClassVar[int]
    POST: ClassVar[int]
    def fileno(self) -> int: ...
    def adopt(
        self, stream: int, fds: tuple[int, int], privileged: bool, contexts: list[int], unparsed: bytes, unsent: bytes
    ) -> None: ...
    def close(self, stream: int) -> None: ...
    def set_route(self, context: int, stream: int | None) -> None: ...
    def send(self, stream: int, encoding: int, address: Sequence[int], payload: bytes) -> None: ...
    def take_referrals(self) -> list[tuple[int, _Message | None, str | None]]: ...
    def acknowledge(self, stream: int, length: int) -> None: ...
    def has_addressed(self, stream: int, context: int) -> bool: ...
    def unsent(self, stream: int) -> int: ...
    def forwarded(self) -> int: ...
    def withdraw(self, context: int) -> int: ...
    def condemn(self, context: int) -> None: ...

@final
class Snapshot:
    """The present contents of nested dicts, lists and sets. Other objects count by identity."""

    def __new__(cls, root: object, opaque: frozenset[str] | None = None) -> Snapshot:
        """Values that the dict `root` has under `opaque` keys count by identity too."""

    @staticmethod
    def of_variables(mappings: Sequence[object], whole: bool) -> Snapshot:
        """Unless `whole` is set, a large variable counts by its first few hundred items and by its lengths."""

    @staticmethod
    def of_top_levels(containers: Sequence[object]) -> Snapshot:
        """Their items count by identity."""

    def unchanged(self) -> bool: ...

@final
class Reader:
    def __new__(
        cls, objects: Sequence[type], scalars: Sequence[type], containers: Sequence[type], most_bytes: int
    ) -> Reader:
        """`objects` count by identity. The others count by exact type, value, tags and order."""

    def read(self, variables: dict[str, Any], path: tuple[str, ...]) -> Read | None:
        """What is at `path`, as far as that leads through dicts. None if it is too large, or has an unlisted type."""

@final
class Read:
    @property
    def size(self) -> int:
        """About how many bytes it keeps alive."""

    def matches(self, variables: dict[str, Any]) -> bool: ...
    @staticmethod
    def all_match(reads: dict[Any, Read], variables: dict[str, Any]) -> bool: ...

@final
class Copier:
    def __new__(
        cls,
        *,
        plain: Sequence[type],
        tagged: dict[type, type],
        lazy: Sequence[type],
        unread: type,
        trust_tag: type,
        idle_tags: Sequence[type],
    ) -> Copier:
        """`tagged` is by the type without tags. `idle_tags` are those that rendering only carries along."""

    def rendered(self, container: object) -> Any:
        """A copy with the same tags and no lazy container, or None if anything in it may need rendering."""

    def untagged(self, value: object, other: Callable[[Any], Any]) -> Any:
        """A copy without tags. A value of an unlisted type is given to `other`."""

@final
class SnapshotCache: ...

@final
class Watch:
    """Snapshots of the shared values that one job was given, large ones in part."""

    def __new__(cls, cache: SnapshotCache, listed: set[type]) -> Watch: ...
    def add_values(self, values: dict[Any, Any], skip: frozenset[str]) -> list[Any]:
        """Gives the objects in them whose type is not `listed`."""

    def deepen(self) -> list[Any]:
        """From now on, watch the whole of large values. Gives the same as `add_values`."""

    def unchanged(self) -> bool: ...
    def covers(self, obj: object) -> bool: ...

def fork(title: str) -> Child | None:
    """As `Spawner.spawn`, but the child returns None from this call, and has to end itself."""

def private_folder() -> str:
    """Make a folder for this user alone, with a path short enough for sockets."""

def process_clock() -> int:
    """The time, on the clock that processes' start times use."""

def mark_busy(since: int | None) -> None:
    """Tell this child's lifeline which orphans in its process group belong to work in progress."""

def end_descendants(roots: list[tuple[int, int | None]], *, daemons: bool = False) -> None:
    """End what each (pid, since) started: its descendants, and members of its group that began at `since` or later.

    A grandchild in a session of its own is a daemon, and stays unless `daemons` is set. What an older member
    of the group starts stays too. Unless the caller is among the roots, its own death does not cut this short.
    """

def leads_orphans() -> bool:
    """Whether the process group or the session that this process leads has a member whose parent is in neither."""

def exit_interpreter(status: int) -> NoReturn:
    """End as a script does, without unwinding the stack."""

def adopt_orphans() -> None: ...
def has_children() -> bool: ...
def open_descriptors() -> int: ...
