"""Names, paths and counts as text for a terminal."""

import unicodedata
from collections.abc import Mapping
from typing import Any


def _is_text(character: str) -> bool:
    """Python also takes other spaces, and the joiners that some scripts need, for unprintable."""
    return character.isprintable() or character in "\u200c\u200d" or unicodedata.category(character) == "Zs"


def printable(text: str) -> str:
    """On one line, and with no escape sequence."""
    return "".join(each if _is_text(each) else each.encode("unicode_escape").decode() for each in text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def place(entry: Mapping[str, Any]) -> str:
    """Of a task or a template in the report."""
    return printable(":".join(str(part) for part in (entry["file"], entry["line"]) if part))
