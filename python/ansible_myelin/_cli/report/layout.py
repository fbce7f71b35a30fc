"""Figures and tables as text."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ansible_myelin._insight.names import place
from ansible_myelin._pool.reasons import Reason
from ansible_myelin._pool.transports import Fallback

_LONGEST_NAME = 70


def seconds(value: float, sign: str = "") -> str:
    return f"{value:{sign},.{2 if abs(value) < 10 else 1}f} s"


def share(part: float, whole: float) -> str:
    return f"{min(1.0, part / whole) if whole else 0:.0%}"


def task_title(task: Mapping[str, Any]) -> str:
    name = task["name"] if len(task["name"]) <= _LONGEST_NAME else task["name"][: _LONGEST_NAME - 3] + "..."
    return f"{name} ({where})" if (where := place(task)) else str(name)


def reason_text(key: str) -> str:
    """A later release may have reasons that this one does not."""
    return next((reason.value for reason in Reason if reason.key == key), key)


def fallback_text(key: str) -> str:
    return next((reason.value for reason in Fallback if reason.key == key), key)


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Figures, and then a name of any length. A table with no rows has no lines."""
    cells = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in (headings, *rows)]
    widths = [*(max(len(row[column]) for row in cells) for column in range(len(headings) - 1)), 0]
    lines = ["  " + "  ".join(map(str.rjust, row, widths)).rstrip() for row in cells]
    return [title, *lines] if len(cells) > 1 else []
