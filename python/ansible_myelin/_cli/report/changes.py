"""What `myelin report FILE LATER_FILE` prints."""

import collections
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from ansible_myelin._cli.report.layout import (
    WALL_PARTS,
    Title,
    fallback_text,
    reason_text,
    seconds,
    table,
    title_of,
    wrapped,
)
from ansible_myelin._cli.report.reading import Report, has_profile, run_seconds
from ansible_myelin._insight.names import place

_MOST_ROWS = 8
_LEAST_SECONDS = 0.05
_HEADINGS = ("Before", "After", "Change")
_SETTINGS = ("myelin_version", "process_model", "forks", "cpus", "trusted_plugins", "optimisations_off")
_COUNTS = (
    ("jobs", "Jobs by lane", str),
    ("fallbacks", "Jobs that left the kept workers", reason_text),
    ("unvetted_plugins", "Jobs with an unvetted plugin", str),
    ("workers_replaced", "Workers replaced", reason_text),
    ("transports", "Jobs by transport", str),
    ("transport_fallbacks", "Jobs that fell back to stock's transport", fallback_text),
)
_Entry = dict[str, Any]


def sections(before: Report, after: Report) -> list[list[str]]:
    found = [_totals(before, after), _settings(before, after)]
    if has_profile(before) and has_profile(after):
        # Not by line: an edit above a task moves it.
        found += [
            _entries(before, after, "tasks", "Tasks, by wall time", lambda t: (t["file"], t["name"])),
            _entries(before, after, "variables", "Variables, by CPU and waiting", _name),
            _entries(before, after, "templates", "Templates, by CPU and waiting", place),
            _entries(before, after, "hosts_waited_for", "Hosts that others waited for", _name),
        ]
    else:
        found.append(wrapped("Tasks cannot be compared: a report is from before they were timed."))
    return found + [_counts(before[key], after[key], title, text_of) for key, title, text_of in _COUNTS]


def _name(entry: _Entry) -> str:
    return str(entry["name"])


def _figures(report: Report, *, is_split: bool) -> Iterator[tuple[str, float]]:
    yield "Wall time", run_seconds(report) if is_split else float(report["wall_seconds"])
    if is_split:
        yield from (
            (f"- {title.partition(':')[0]}", float(report["wall_split"][key])) for key, title in WALL_PARTS.items()
        )
    yield "CPU of the main process", float(report["cpu_seconds"]["controller"])
    yield "CPU of workers, ssh and local modules", float(report["cpu_seconds"]["children"])
    yield "Jobs", sum(report["jobs"].values())
    yield "Workers started", report["workers_started"]
    if has_profile(report):
        yield "Hosts", report["hosts"]
        yield "Controller CPU of all tasks", float(report["task_seconds"]["cpu"])
        yield "Waiting of all jobs", float(report["task_seconds"]["waiting"])
        yield "Time for which forks was the limit", float(report["forks_limited_seconds"])
        yield "Time for which hosts waited for others", float(report["waited_for_seconds"])


def _totals(before: Report, after: Report) -> list[str]:
    rows, is_split = [], "wall_split" in before and "wall_split" in after
    for (title, old), (_, new) in zip(*(_figures(each, is_split=is_split) for each in (before, after)), strict=False):
        ratio = f"{new / old - 1:+.0%}" if old >= _LEAST_SECONDS else "-"
        rows.append((*((seconds(old), seconds(new)) if isinstance(old, float) else (old, new)), ratio, title))
    return table("Totals", (*_HEADINGS, ""), rows)


def _settings(before: Report, after: Report) -> list[str]:
    def text(value: Any) -> str:
        return (", ".join(value) or "none") if isinstance(value, list | dict) else str(value)

    pairs = ((key, text(before[key]), text(after[key])) for key in _SETTINGS if key in before and key in after)
    lines = [
        line
        for key, old, new in pairs
        if old != new
        for line in wrapped(f"{key}: {old} before, {new} after", "  ", "    ")
    ]
    return lines and ["Set-up", *lines]


def _entries(
    before: Report,
    after: Report,
    key: str,
    title: str,
    identify: Callable[[_Entry], Hashable],
) -> list[str]:
    titles: dict[Hashable, Title] = {}
    old: dict[Hashable, float] = collections.defaultdict(float)
    new: dict[Hashable, float] = collections.defaultdict(float)
    for report, costs in ((before, old), (after, new)):
        # The costliest of those that look alike names them.
        for entry in reversed(report[key]):
            titles[identify(entry)] = title_of(entry)
            parts = ("wall_seconds",) if "wall_seconds" in entry else ("cpu_seconds", "waiting_seconds")
            costs[identify(entry)] += sum(entry[part] for part in parts)
    changes = {each: new.get(each, 0.0) - old.get(each, 0.0) for each in titles}
    largest = sorted(changes, key=lambda each: -abs(changes[each]))[:_MOST_ROWS]
    # A report lists only the costliest, so what is not in one may have cost a little.
    rows = (
        (
            *(seconds(costs[each]) if each in costs else "unlisted" for costs in (old, new)),
            seconds(changes[each], "+") if each in old and each in new else "-",
            titles[each],
        )
        for each in largest
        if abs(changes[each]) >= _LEAST_SECONDS
    )
    return table(title, (*_HEADINGS, ""), rows)


def _counts(old: dict[str, int], new: dict[str, int], title: str, text_of: Callable[[str], str]) -> list[str]:
    counts = ((old.get(key, 0), new.get(key, 0), key) for key in old | new)
    rows = ((one, other, f"{other - one:+,}", text_of(key)) for one, other, key in counts if other - one)
    return table(title, (*_HEADINGS, ""), rows)
