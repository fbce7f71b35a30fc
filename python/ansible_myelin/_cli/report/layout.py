"""Figures and tables as text."""

import re
import shutil
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ansible_myelin._insight.loops import InOrder
from ansible_myelin._insight.names import place, printable
from ansible_myelin._insight.transports import Cause
from ansible_myelin._pool.reasons import Reason

WALL_PARTS = {
    "start_up": "Start-up: Python, the inventory and loading the playbook",
    "controller": "The controller's own work",
    "rendering": "Rendering variables and templates",
    "targets": "Waiting for targets",
    "free_fork": "Waiting for a free fork",
    "slowest_host": "Waiting for the slowest host",
}
_NARROWEST = 60
_WIDEST_PROSE = 100


class Title(NamedTuple):
    """A task's name and its place, or a template's place."""

    name: str
    place: str

    def fitted(self, room: int) -> str:
        """The place loses its first folders, then a role its collection, and then the place goes."""
        name, folders = printable(self.name), self.place.split("/")
        places = [".../" * bool(start) + "/".join(folders[start:]) for start in range(len(folders))]
        short = re.sub(r"^\w+\.\w+\.(?=\w+ : )", "", name)
        for what, where in [*((name, each) for each in places), (short, places[-1])]:
            if len(text := f"{what} ({where})" if what and where else what or where) <= room:
                return text
        return _cut(short or folders[-1], room)


def _cut(text: str, room: int) -> str:
    """In the middle, since a task's name begins with its role's."""
    kept = max(2, room - 3)
    return text if len(text) <= room else f"{text[: kept // 3]}...{text[kept // 3 - kept :]}"


def _width() -> int:
    return max(_NARROWEST, shutil.get_terminal_size((120, 24)).columns)


def wrapped(text: str, first: str = "", later: str = "  ") -> list[str]:
    width = min(_width(), _WIDEST_PROSE)
    return textwrap.wrap(printable(text), width, initial_indent=first, subsequent_indent=later, break_on_hyphens=False)


def seconds(value: float, sign: str = "") -> str:
    return f"{value:{sign},.{2 if abs(value) < 10 else 1}f} s"


def share(part: float, whole: float) -> str:
    return f"{min(1.0, part / whole) if whole else 0:.0%}"


def title_of(entry: Mapping[str, Any]) -> Title:
    """Of a task, a variable, a template or a host."""
    return Title(entry.get("name", ""), place(entry) if "file" in entry else "")


def reason_text(key: str) -> str:
    """A later release may have reasons that this one does not."""
    return next((reason.value for reason in Reason if reason.key == key), key)


def fallback_text(key: str) -> str:
    return next((reason.value for reason in Cause if reason.key == key), key)


def in_order_text(key: str) -> str:
    return next((reason.value for reason in InOrder if reason.key == key), key)


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Figures, and then a `Title` that is shortened or a text that is wrapped. A table with no rows has no lines."""
    whole = [headings, *rows]
    cells = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row[:-1]] for row in whole]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = wrapped(title, later="")
    for figures, (*_, last) in zip(cells, whole, strict=True):
        start = f"  {'  '.join(map(str.rjust, figures, widths))}  "
        if isinstance(last, Title):
            lines.append(start + last.fitted(_width() - len(start)))
        else:
            lines += wrapped(str(last), start, " " * len(start)) or [start.rstrip()]
    return lines if len(whole) > 1 else []
