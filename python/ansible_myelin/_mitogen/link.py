"""A worker's lasting link to one mux. It has no broker thread: whichever thread is waiting reads for all."""

import contextlib
import threading
import time
from collections.abc import Callable
from typing import Any

import mitogen.core
import mitogen.parent
import mitogen.select
from ansible.errors import AnsibleError

from ansible_myelin import _native
from ansible_myelin._mitogen import wire
from ansible_myelin._patching import Function, Need, PatchSet, Process, around
from ansible_myelin._pool import scope as scopes

# In a job's scope: what to call when its timeout interrupts a wait for the mux or a target.
INTERRUPTED = "when interrupted"
# How long a worker waits for the controller to replace a dead mux.
_RECONNECT_SECONDS = 30.0


class MuxDied(AnsibleError):
    """Fails the task. A ChannelError would mark the host unreachable, though nothing is wrong with it."""


class _InlineBroker:
    def defer(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)


class _ReadingLatch(mitogen.core.Latch):
    """A latch whose waiter reads the link."""

    link: "LinkRouter"
    bell: threading.Event | None = None

    @property
    def is_ready(self) -> bool:
        return bool(self._queue or self.closed)

    def get(self, timeout: float | None = None, block: bool = True) -> Any:
        if not self.is_ready:
            try:
                self.link.wait_for(self, timeout if block else 0)
            except (MuxDied, KeyboardInterrupt, SystemExit):
                raise
            except BaseException:
                # From a signal handler. Each release of Ansible has another class for a timeout.
                if (scope := scopes.current()) and (action := scope.own.get(INTERRUPTED)):
                    action()
                raise
        return super().get(block=False)

    def put(self, obj: Any = None) -> None:
        super().put(obj)
        self.ring()

    def ring(self) -> None:
        if self.bell:
            self.bell.set()


class LinkRouter(mitogen.parent.Router):
    def __init__(self, path: str) -> None:
        self._link = _native.Link(path)
        self.mux_id, self._mux_pid = self._link.mux_id, self._link.mux_pid
        self.is_dead = False
        self._handlers_lock = threading.RLock()
        self._reader = threading.Lock()
        self._sleepers: set[_ReadingLatch] = set()
        super().__init__(_InlineBroker())

    def close(self) -> None:
        self.is_dead = True
        self._link.hang_up()
        del self._link

    def myself(self) -> Any:
        # `mitogen.context_id` cannot serve: a worker has another id with each mux.
        return self.context_class(self, self._link.context_id, name="self")

    def route(self, msg: Any) -> None:
        self.send(msg.dst_id, msg.handle, msg.data, msg.reply_to or 0, wire.encoding(msg))

    def send(self, destination: int, handle: int, payload: bytes, reply_to: int = 0, encoding: int = 0) -> None:
        """A dead mux shows when the reply is awaited. A message that has no reply is only ever a hope."""
        if not self.is_dead:
            with contextlib.suppress(ConnectionError):
                self._link.send(encoding or wire.RAW, destination, handle, reply_to, payload)

    def ask(self, handle: int, payload: bytes) -> bytes:
        """A request to the mux in raw bytes."""
        receiver = mitogen.core.Receiver(self, persist=False, respondent=self.context_by_id(self.mux_id))
        self.send(self.mux_id, handle, payload, receiver.handle)
        answer: bytes = receiver.get().data
        return answer

    def add_handler(self, fn: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(receiver := getattr(fn, "__self__", None), mitogen.core.Receiver):
            self.adopt(receiver._latch)
        with self._handlers_lock:
            return super().add_handler(fn, *args, **kwargs)

    def del_handler(self, handle: int) -> None:
        with self._handlers_lock, contextlib.suppress(KeyError):
            super().del_handler(handle)

    def adopt(self, latch: Any) -> None:
        latch.__class__, latch.link = _ReadingLatch, self

    def _on_del_route(self, msg: Any) -> None:
        # Only the mux knows the routes. A target could otherwise cut a job off from another target.
        if msg.is_dead or msg.src_id != self.mux_id:
            return
        if context := self._context_by_id.pop(int(msg.data.partition(b":")[0]), None):
            mitogen.core.fire(context, "disconnect")

    def wait_for(self, latch: _ReadingLatch, timeout: float | None) -> None:
        deadline = None if timeout is None else time.monotonic() + timeout
        try:
            while not latch.is_ready:
                if self.is_dead:
                    raise MuxDied(f"Mitogen's mux, process {self._mux_pid}, died while this task was using it.")
                left = None if deadline is None else max(0.0, deadline - time.monotonic())
                if self._reader.acquire(blocking=False):
                    try:
                        while self._read(left) and left is None and not latch.is_ready:
                            pass
                    finally:
                        self._reader.release()
                else:
                    self._sleep(latch, left)
                if left == 0:
                    return
        finally:
            # Somebody must go on reading. Each thread that leaves wakes one, so no wake-up is lost.
            if self._sleepers and not self._reader.locked():
                for sleeper in self._sleepers.copy():
                    sleeper.ring()
                    break

    def _sleep(self, latch: _ReadingLatch, timeout: float | None) -> None:
        latch.bell = threading.Event()
        self._sleepers.add(latch)
        try:
            if not latch.is_ready and self._reader.locked():
                latch.bell.wait(timeout)
        finally:
            self._sleepers.discard(latch)

    def _read(self, timeout: float | None) -> bool:
        try:
            frame = self._link.receive(timeout)
        except (EOFError, OSError):
            self.is_dead = True
            return False
        if frame is not None and (message := wire.to_message(frame, self)).dst_id == self._link.context_id:
            with self._handlers_lock:
                self._invoke(message, None)
        return frame is not None


def dial(path: str, pause: Callable[[], None]) -> LinkRouter:
    deadline = time.monotonic() + _RECONNECT_SECONDS
    while True:
        try:
            return LinkRouter(path)
        except (FileNotFoundError, ConnectionError, EOFError) as error:
            if time.monotonic() > deadline:
                raise MuxDied(f"Mitogen's mux died, and no other has taken its place: {error}") from None
        except OSError as error:
            raise AnsibleError(f"Cannot connect to Mitogen's mux: {error}") from None
        pause()


class Links(PatchSet):
    name = "links"
    need = Need.EVERYTHING
    processes = Process.CONTROLLER | Process.WORKER
    relies_on = ("mitogen.core:Latch", "mitogen.core:Receiver", "mitogen.core:Router._invoke", "mitogen.select:Select")

    @around("mitogen.select:Select.add(recv)", "Whoever waits on several receivers reads the link")
    def adopt_latch(self, add: Function, select: Any, recv: Any) -> None:
        if isinstance(router := getattr(recv, "router", None), LinkRouter):
            router.adopt(select._latch)
        add(select, recv)
