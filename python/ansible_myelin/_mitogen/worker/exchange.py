"""One request to a login, from its sending to its reply, or to the login's silence."""

import contextlib
from typing import Any

import mitogen.core
from ansible.errors import AnsibleConnectionFailure

from ansible_myelin._mitogen.link import LinkRouter, MuxDied
from ansible_myelin._mitogen.target import frames, ledger
from ansible_myelin._mitogen.worker.ways import STARTING_SECONDS, Way

Reply = tuple[dict[str, Any], list[bytes]]

# A request is given a second more to arrive for each so many bytes.
_SLOWEST_LINK = 16 << 10


class Lost(AnsibleConnectionFailure):
    """The connection ended, and the command may have run."""


class Unheard(Exception):
    """The login has not said that it has the request."""

    @property
    def is_silence(self) -> bool:
        return isinstance(self.__cause__, mitogen.core.TimeoutError)


class Exchange:
    """One frame, sent to a login."""

    def __init__(self, link: LinkRouter, facts: dict[str, Any], way: Way, frame: bytes = b"") -> None:
        self._link, self._facts, self._way = link, facts, way
        self._patience, self._sending_seconds = way.patience or STARTING_SECONDS, len(frame) / _SLOWEST_LINK
        self._receiver = mitogen.core.Receiver(link, respondent=link.context_by_id(facts["id"]))
        link.send(facts["id"], frames.HANDLE, frame, self._receiver.handle)

    def close(self) -> None:
        self._receiver.close()

    def await_receipt(self) -> None:
        try:
            self._receiver.get(self._patience + self._sending_seconds)
        except (mitogen.core.ChannelError, mitogen.core.TimeoutError, MuxDied) as error:
            raise Unheard from error

    def await_reply(self) -> Reply:
        """A command may take any time, but it may also have stopped the login."""
        while True:
            try:
                return frames.unpack(self._receiver.get(self._patience).data)
            except mitogen.core.ChannelError:
                raise Lost("The connection was lost while a command was running.") from None
            except mitogen.core.TimeoutError:
                self._wake_if_silent()

    def _wake_if_silent(self) -> None:
        try:
            probe(self._link, self._facts, self._way)
        except Unheard as error:
            if error.is_silence and (pid := ledger.owner_of(self._facts["ledger"])):
                self._way.wake(pid)


def probe(link: LinkRouter, facts: dict[str, Any], way: Way) -> None:
    with contextlib.closing(Exchange(link, facts, way)) as exchange:
        exchange.await_receipt()


class Late(contextlib.ExitStack):
    """Keeps a silent login from being closed, since it may have begun the command and only be slow to say so."""

    _exchange: Exchange | None = None

    def keep(self, exchange: Exchange, held: contextlib.ExitStack) -> None:
        self._exchange = exchange
        self.enter_context(held.pop_all())

    def await_reply(self, asked_before: list[str]) -> Reply:
        exchange, self._exchange = self._exchange, None
        # If several were asked, there is no telling which has it.
        if exchange and len(asked_before) == 1:
            with contextlib.suppress(Unheard):
                exchange.await_receipt()
                if (reply := exchange.await_reply())[0].get("refused") != frames.MAY_HAVE_BEGUN:
                    return reply
        raise Lost("The connection was lost, and the command may have begun.")
