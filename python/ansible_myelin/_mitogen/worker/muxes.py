"""A worker's links to the muxes that keep the logins."""

import contextlib
import os
import sys
import threading
import time
import zlib
from typing import Any

from ansible_myelin._insight.transports import Cause
from ansible_myelin._mitogen import wire
from ansible_myelin._mitogen.link import LinkRouter, MuxDied, dial
from ansible_myelin._mitogen.worker.ways import UseStock


class Muxes:
    def __init__(self, paths: list[str]) -> None:
        self._paths = paths
        self._forget_links()
        os.register_at_fork(after_in_child=self._forget_links)

    def _forget_links(self) -> None:
        self._links: dict[str, LinkRouter] = {}
        self._lock = threading.Lock()

    def link_for(self, address: str) -> LinkRouter:
        path = self._paths[zlib.crc32(address.encode(errors="replace")) % len(self._paths)]
        with self._lock:
            if path not in self._links or self._links[path].is_dead:
                self._links[path] = dial(path, lambda: time.sleep(0.01))
            return self._links[path]

    def ask(self, address: str, handle: int, key: str) -> tuple[LinkRouter, bytes]:
        try:
            link = self.link_for(address)
            return link, link.ask(handle, key.encode())
        except MuxDied:
            # This job was not using it yet.
            link = self.link_for(address)
            return link, link.ask(handle, key.encode())

    def anchor(self) -> tuple[Any, ...]:
        """The facts of the mux's, for modules on the controller."""
        if sys.platform != "linux":
            raise UseStock(Cause.CANNOT_START)
        try:
            return tuple(call_mux(self.link_for(""), "anchor"))
        except MuxDied:
            # This job was not using it yet.
            return tuple(call_mux(self.link_for(""), "anchor"))

    def tell_all(self, method: str, **arguments: Any) -> None:
        """On links of their own, since the controller may keep none. A dead mux has no connections to close."""
        for path in self._paths:
            with (
                contextlib.suppress(MuxDied, FileNotFoundError, ConnectionError, EOFError),
                contextlib.closing(LinkRouter(path)) as link,
            ):
                call_mux(link, method, **arguments)


def call_mux(link: LinkRouter, method: str, **arguments: Any) -> Any:
    return link.context_by_id(link.mux_id).call_service(wire.LOGIN_SERVICE, method, **arguments)
