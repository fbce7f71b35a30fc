"""Telling the controller of each secret that a worker learns, before anything that could show it.

Upstream sends those of the job's own context with each message. That misses what another thread registered first,
and what was decrypted for the job's variables, which in stock the controller makes.
"""

import threading
from collections.abc import Callable

from ansible_myelin._ansible.compat import features
from ansible_myelin._ansible.protocol import results


class SecretSender:
    def __init__(self, send: Callable[[bytes], None]) -> None:
        self._send = send
        self._tracker = features.track_secrets()
        self._lock = threading.Lock()

    def flush(self) -> None:
        if self._tracker:
            # Held until they are sent, or a thread that finds none new could overtake them.
            with self._lock:
                if secrets := self._tracker.flush():
                    self._send(results.dumps(features.envelope_of(secrets)))
