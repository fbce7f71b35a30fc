"""Joins Mitogen's router in the mux to the native one.

Mitogen still makes each connection, keeps the routes and answers what is addressed to the mux. Once a stream is
established the native thread reads and writes it, and frames between workers and targets never reach Python.
"""

import itertools
import logging
from collections.abc import Callable
from typing import Any

import mitogen
import mitogen.core

from ansible_myelin import _native
from ansible_myelin._mitogen import wire
from ansible_myelin._mitogen.mux.containment import ending_mux_on_error, ending_stream_on_error
from ansible_myelin._patching import Function, Need, PatchSet, Process, on_instance

_log = logging.getLogger("ansible_mitogen.process")


class _Watcher:
    """A descriptor in Mitogen's broker, which wants a side and a stream for each."""

    def __init__(self, broker: Any, fd: int, on_ready: Callable[[], None]) -> None:
        self.stream = self
        self.keep_alive = False
        self._fd = fd
        self._on_ready = on_ready
        broker.poller.start_receive(fd, (self, self._on_receive))

    def _on_receive(self, broker: Any) -> None:
        # The broker would stop watching the descriptor, and go on without it.
        with ending_mux_on_error():
            self._on_ready()

    def on_shutdown(self, broker: Any) -> None:
        self.on_disconnect(broker)

    def on_disconnect(self, broker: Any) -> None:
        broker.poller.stop_receive(self._fd)


class _Routes(dict[int, Any]):
    """Mitogen's table of streams by context id, mirrored into the native router."""

    def __init__(self, mirror: Callable[[int, Any], None]) -> None:
        self._mirror = mirror

    def __setitem__(self, context_id: int, stream: Any) -> None:
        super().__setitem__(context_id, stream)
        self._mirror(context_id, stream)

    def __delitem__(self, context_id: int) -> None:
        super().__delitem__(context_id)
        self._mirror(context_id, None)

    def pop(self, context_id: int, default: Any = None) -> Any:
        self._mirror(context_id, None)
        return super().pop(context_id, default)


class _Addressed(set[int]):
    """The contexts that a stream has sent to, by either router. It is told when one of them goes."""

    def __init__(self, known: set[int], natively: Callable[[int], bool]) -> None:
        super().__init__(known)
        self._natively = natively

    def __contains__(self, context_id: Any) -> bool:
        return super().__contains__(context_id) or self._natively(context_id)


class NativeRouting(PatchSet):
    name = "native_routing"
    need = Need.EVERYTHING
    processes = Process.MUX
    relies_on = (
        *(f"mitogen.core:{name}" for name in ("Message", "MitogenProtocol", "BufferedWriter", "Router._async_route")),
        "mitogen.parent:RouteMonitor",
    )

    @on_instance("mitogen.core:Router._stream_by_id", "Routes are mirrored into the native router")
    def mirrored_routes(self, _: object, mirror: Callable[[int, Any], None]) -> _Routes:
        return _Routes(mirror)

    @on_instance("mitogen.parent:RouteMonitor.notice_stream", "An established stream goes to the native router")
    def adopting(self, notice: Function, adopt: Function) -> Function:
        def notice_and_adopt(stream: Any) -> None:
            notice(stream)
            adopt(stream)

        return notice_and_adopt

    @on_instance("mitogen.core:MitogenProtocol._send", "The native router writes the stream")
    def native_send(self, _: object, native: _native.Router, number: int) -> Function:
        return lambda message: native.send(number, wire.encoding(message), wire.address(message), message.data)

    @on_instance("mitogen.core:MitogenProtocol.pending_bytes", "The native router has what is unsent")
    def native_backlog(self, _: object, native: _native.Router, number: int) -> Function:
        return lambda: native.unsent(number)

    @on_instance("mitogen.core:MitogenProtocol.egress_ids", "Both routers know whom a stream has addressed")
    def addressed_by_either(self, known: set[int], native: _native.Router, number: int) -> _Addressed:
        return _Addressed(known, lambda id_: native.has_addressed(number, id_))


class Bridge(_Watcher):
    """Make and use it on the broker's thread."""

    def __init__(self, router: Any) -> None:
        self.native = _native.Router()
        self._router = router
        self._broker = router.broker
        self._counter = itertools.count(1)
        self._streams: dict[int, Any] = {}
        self._numbers: dict[Any, int] = {}
        self._is_closing = False
        super().__init__(self._broker, self.native.fileno(), self._take_referrals)
        self._patches = patches = NativeRouting()
        patches.apply(patches.mirrored_routes, router, self._mirror_route)
        patches.apply(patches.adopting, router.route_monitor, self._adopt_soon)

    def _mirror_route(self, context_id: int, stream: Any) -> None:
        self.native.set_route(context_id, self._numbers.get(stream))

    def _adopt_soon(self, stream: Any) -> None:
        # Not at once: Mitogen is in the middle of a read, and has yet to hand on the rest of it.
        self._broker.timers.schedule(when=mitogen.core.now(), func=lambda: self._adopt(stream))

    def serve(self, listener: _native.Listener, on_client: Callable[[], object]) -> None:
        _Watcher(self._broker, listener.fileno(), lambda: self._accept(listener, on_client))

    def _accept(self, listener: _native.Listener, on_client: Callable[[], object] = lambda: None) -> None:
        try:
            connection, pid, context_id = listener.accept(0)
        except TimeoutError:
            return
        stream = mitogen.core.MitogenProtocol.build_stream(self._router, context_id, auth_id=mitogen.context_id)
        stream.name = f"unix_client.{pid}"
        connection.setblocking(False)
        stream.accept(connection, connection)
        self._router._stream_by_id[context_id] = stream
        mitogen.core.listen(stream, "disconnect", lambda: self._forget_client(context_id))
        self._broker.start_receive(stream)
        self._adopt(stream)
        on_client()

    def _forget_client(self, context_id: int) -> None:
        self._router._stream_by_id.pop(context_id)
        if context := self._router._context_by_id.pop(context_id, None):
            context.on_disconnect()

    def _adopt(self, stream: Any) -> None:
        protocol, sides = stream.protocol, (stream.receive_side, stream.transmit_side)
        if self._is_closing or any(side.closed for side in sides):
            return
        number, native = next(self._counter), self.native
        is_client = protocol.auth_id is not None
        contexts = [protocol.remote_id] if is_client else list(self._router.route_monitor.get_routes(stream))
        buffered = b"".join(protocol._input_buf), b"".join(protocol._writer._buf)
        try:
            native.adopt(number, (sides[0].fd, sides[1].fd), is_client, contexts, *buffered)
        except OSError as error:
            # Most likely no descriptor is free. Mitogen goes on serving the stream itself.
            _log.debug("%s stays with Mitogen's router: %s", stream.name, error)
            return
        self._broker.poller.stop_receive(sides[0].fd)
        self._broker.poller.stop_transmit(sides[1].fd)
        for side in sides:
            # The side stays open in Mitogen's eyes, but must not name a number that will be reused.
            side.fp.close()
            side.fd = -1
        self._streams[number], self._numbers[stream] = stream, number
        for change in (self._patches.native_send, self._patches.native_backlog, self._patches.addressed_by_either):
            self._patches.apply(change, protocol, native, number)
        mitogen.core.listen(stream, "disconnect", lambda: self._release(stream))

    def _release(self, stream: Any) -> None:
        if number := self._numbers.pop(stream, None):
            del self._streams[number]
            self.native.close(number)
        self.keep_alive = bool(self._streams)

    def _take_referrals(self) -> None:
        for number, frame, error in self.native.take_referrals():
            if (stream := self._streams.get(number)) is None:
                continue
            if frame is None:
                if error:
                    _log.log(
                        logging.DEBUG if stream.protocol.auth_id is not None else logging.ERROR,
                        "%s: %s",
                        stream.name,
                        error,
                    )
                stream.on_disconnect(self._broker)
                continue
            with ending_stream_on_error(stream, self._broker):
                self._router._async_route(wire.to_message(frame, self._router), stream)
            self.native.acknowledge(number, len(frame[2]))

    def on_shutdown(self, broker: Any) -> None:
        """Ask targets to exit, and keep the broker running until they have."""
        self._is_closing = True
        for stream in list(self._streams.values()):
            broker._call(stream, stream.on_shutdown if stream.protocol.auth_id is None else stream.on_disconnect)
        self.keep_alive = bool(self._streams)

    def on_disconnect(self, broker: Any) -> None:
        super().on_disconnect(broker)
        for stream in list(self._streams.values()):
            stream.on_disconnect(broker)
