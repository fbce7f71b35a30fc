"""A relay on the loopback address that counts round trips, and can forget its connections as a firewall does."""

import contextlib
import select
import socket
import struct
import threading
import time
from pathlib import Path

ADDRESS = "127.0.0.1"


class Relay:
    """In `folder`, the file `trips` has a dot for each round trip. That is the first that the server says after the
    client has spoken. Making the file `forget` resets each older connection when its client next speaks.
    """

    def __init__(self, port: int, folder: Path, delay: float = 0):
        """`delay` holds answers back, so that one which comes in the middle of a request does not split it in two."""
        self._far, self.folder, self._delay = port, folder, delay
        self._listener = socket.create_server((ADDRESS, 0))
        self.port = self._listener.getsockname()[1]
        self._is_open = True
        self._threads = [threading.Thread(target=self._accept)]

    def __enter__(self):
        self._threads[0].start()
        return self

    def __exit__(self, *_):
        self._is_open = False
        for thread in self._threads:
            thread.join()
        self._listener.close()

    def _accept(self):
        while self._is_open:
            if select.select([self._listener], [], [], 0.1)[0]:
                self._threads.append(threading.Thread(target=self._relay, args=[self._listener.accept()[0]]))
                self._threads[-1].start()

    def _relay(self, client):
        forget = self.folder / "forget"
        is_old, has_spoken, held = not forget.exists(), False, []
        with client, socket.create_connection((ADDRESS, self._far)) as server, contextlib.suppress(ConnectionError):
            for each in (client, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while self._is_open:
                for source in select.select([client, server], [], [], 0.002 if held else 0.1)[0]:
                    if not (data := source.recv(1 << 20)):
                        return
                    if source is server:
                        held.append(
                            (time.monotonic() + self._delay, data, has_spoken and not any(each[2] for each in held))
                        )
                        has_spoken = False
                    elif is_old and forget.exists():
                        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                        return
                    else:
                        has_spoken = True
                        server.sendall(data)
                while held and held[0][0] <= time.monotonic():
                    _, data, is_answer = held.pop(0)
                    if is_answer:
                        self._count()
                    client.sendall(data)

    def _count(self):
        with open(self.folder / "trips", "a") as file:
            file.write(".")
