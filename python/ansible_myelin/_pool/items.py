"""Tells the code that reaches targets whether it is in a process that a job has forked for one item of its loop."""

from typing import Protocol


class Item(Protocol):
    # Run in order, it would have been handed the open connection of the item before.
    follows_on_connection: bool

    def note_under_way(self) -> None:
        """The item has found the interpreter, so the next can start."""


current: Item | None = None
