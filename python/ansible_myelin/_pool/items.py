"""Tells the code that reaches targets whether it is in a process that a job has forked for one item of its loop."""

from typing import Protocol


class Item(Protocol):
    # Whether, in a sequential loop, this item would have reused the previous item's open connection.
    follows_on_connection: bool

    def note_under_way(self) -> None:
        """The item has found the interpreter, so the next can start."""


current: Item | None = None
