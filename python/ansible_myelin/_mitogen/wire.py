"""Mitogen's messages as the native layer takes and gives them."""

import os
from collections.abc import Sequence
from typing import Any

import mitogen.core

# Handles in the mux that Myelin adds, beside the native router's own. Mitogen's run from 100, and from 1000.
TAKE_INTERPRETER = 210
INTERPRETER_READY = 211
RETURN_INTERPRETER = 212
INTERPRETER_FAILED = 213

# The encoding of raw bytes. Before 0.3.39 there was one mark for every message.
RAW: int = getattr(mitogen.core.Message, "ENC_BIN", mitogen.core.Message.HEADER_MAGIC)

CONTEXT_SERVICE = "ansible_mitogen.services.ContextService"
LOGIN_SERVICE = "myelin.logins"
# In the first hop of a local connection: which of the mux's interpreters it is.
INTERPRETER_KEY = "myelin_interpreter"

# The hops of a connection.
Stack = list[dict[str, Any]]


def address(message: Any) -> tuple[int, ...]:
    return message.dst_id, message.src_id, message.auth_id, message.handle, message.reply_to or 0


def encoding(message: Any) -> int:
    return getattr(message, "enc", RAW)


def to_message(frame: tuple[int, Sequence[int], bytes], router: Any) -> Any:
    message = object.__new__(mitogen.core.Message)
    message.enc, fields, message.data = frame
    message.dst_id, message.src_id, message.auth_id, message.handle, message.reply_to = fields
    message.router = router
    return message


def identity_of(socket: str) -> list[int] | None:
    """Tells one of ssh's masters from a later one at the same path."""
    try:
        status = os.stat(socket)
    except OSError:
        return None
    return [status.st_ino, status.st_mtime_ns]


def is_local(stack: Stack) -> bool:
    """Later hops may only be `become`. A host that is reached through a local interpreter keeps Mitogen's own."""
    return stack[0]["method"] == "local" and all(hop.get("enable_lru") for hop in stack[1:])


def with_interpreter(stack: Stack, number: int) -> Stack:
    """The mux tells connections apart by all of a hop's keys, and passes on only those that it knows."""
    return [{**stack[0], INTERPRETER_KEY: number}, *stack[1:]]
