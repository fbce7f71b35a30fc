"""Users' names and paths, made fit for a terminal."""

from collections.abc import Mapping
from typing import Any


def printable(text: str) -> str:
    """On one line, and with no escape sequence."""
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def place(entry: Mapping[str, Any]) -> str:
    """Of a task or a template in the report."""
    return printable(":".join(str(part) for part in (entry["file"], entry["line"]) if part))
