"""What a job tells the controller about a loop that asked to run side by side, and the count of such loops."""

import collections
import enum
from typing import Any, NamedTuple

from ansible_myelin._insight.names import printable


class InOrder(enum.Enum):
    """Why a loop ran in order all the same. The report has the key, and the notice the text."""

    ACTION = "its action is not listed as safe"
    CONNECTION = "its connection is not listed as safe"
    BREAK_WHEN = "it has break_when"
    PAUSE = "it has loop_control.pause"
    REGISTER = "an item may read the result of the one before"
    FACTS = "an item may read the facts that an earlier one sets"
    TEMPLATE = "a template may leave something for the next item"
    NO_PROCESS = "no process could be started for an item"

    @property
    def key(self) -> str:
        return self.name.lower()


class Span(NamedTuple):
    """One item's process. It has the item's place in the loop, and never its value, which may be a secret."""

    position: int
    pid: int
    started: float
    ended: float


class LoopRecord(NamedTuple):
    in_order: InOrder | None
    spans: list[Span]


class Counts:
    def __init__(self) -> None:
        self._side_by_side = 0
        self._in_order: collections.Counter[str] = collections.Counter()
        self._noticed: set[object] = set()

    def add(self, record: LoopRecord, task: object, task_name: str) -> str | None:
        """Gives the notice, once for each task."""
        if record.in_order is None:
            self._side_by_side += 1
            return None
        self._in_order[record.in_order.key] += 1
        if task in self._noticed:
            return None
        self._noticed.add(task)
        return printable(f"Myelin runs the loop of '{task_name}' in order, because {record.in_order.value}.")

    def report(self) -> dict[str, Any]:
        loops = {"side_by_side": self._side_by_side, "in_order": self._in_order.total()}
        return {"loops": loops, "loops_in_order": dict(self._in_order.most_common())}


def summary(report: dict[str, Any]) -> list[str]:
    loops = report.get("loops", {})
    if not any(loops.values()):
        return []
    lines = [f"  Loops with myelin_loop_forks: {loops['side_by_side']} side by side, {loops['in_order']} in order."]
    if reasons := [f"{InOrder[key.upper()].value} ({count})" for key, count in report["loops_in_order"].items()]:
        lines.append(f"  A loop ran in order because: {'; '.join(reasons)}.")
    return lines
