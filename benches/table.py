"""Measured figures, in the form that is saved, printed and drawn."""

import statistics
from dataclasses import dataclass, field


@dataclass
class Column:
    key: str
    heading: str
    # "less" or "more": which way is better, in a column that gets ratios.
    better: str | None = None


@dataclass
class Row:
    group: str
    side: str
    # The [group, side] of each row that this one's ratios are taken against.
    against: list = field(default_factory=list)
    samples: dict = field(default_factory=dict)

    def add(self, figures: dict):
        for key, value in figures.items():
            self.samples.setdefault(key, []).append(value)

    def median(self, key) -> float:
        return statistics.median(self.samples[key])


@dataclass
class Table:
    title: str
    note: str
    columns: list[Column]
    rows: list[Row]

    @classmethod
    def from_json(cls, saved: dict) -> "Table":
        columns = [Column(**column) for column in saved["columns"]]
        return cls(saved["title"], saved["note"], columns, [Row(**row) for row in saved["rows"]])

    def ratios(self, row: Row, column: Column) -> list[tuple[Row, float]]:
        """How many times better `row` is than each of its baselines. Noise can leave a difference with no ratio."""
        found = []
        for other in self.rows:
            if [other.group, other.side] in row.against and column.key in row.samples and column.key in other.samples:
                ours, theirs = row.median(column.key), other.median(column.key)
                if ours > 0 and theirs > 0:
                    found.append((other, theirs / ours if column.better == "less" else ours / theirs))
        return found


JOBS = Column("jobs", "Jobs")
WALL = Column("wall", "Wall, s", "less")
REUSED = Column("reused", "On kept workers, %")


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 or value == int(value) else f"{value:#.3g}".rstrip(".")
