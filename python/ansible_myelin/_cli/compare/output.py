"""A comparison as a JSON document, and that document as text."""

import dataclasses
import re
from collections.abc import Iterator
from typing import Any

from ansible_myelin._cli.compare.comparison import CONTROL, MYELIN, STOCK, Comparison
from ansible_myelin._cli.compare.findings import Finding
from ansible_myelin._native import VERSION

FORMAT_VERSION = 1
_MOST_DIFFERENCES = 20
_MOST_NOT_COMPARED = 10
_MOST_NAMES = 6
_NARROWING = {
    "MYELIN_OPTIMISATIONS=none": "an optimisation; name half of them in `optimisations` to find which",
    "MYELIN_PROCESS_MODEL=forking": "something that a kept worker keeps, often in one of `trusted_plugins`",
    "MYELIN_TRANSPORT=stock": "`transport = mitogen`; set `myelin_transport: stock` for that task",
}


def document(comparison: Comparison, error: str | None) -> dict[str, Any]:
    def listed(finding: Finding) -> dict[str, Any]:
        return dataclasses.asdict(finding) | {"hosts": sorted(finding.hosts)}

    ansible, myelin = comparison.ansible, comparison.runs.get(MYELIN)
    has_secrets = any(run.has_secrets for run in comparison.runs.values())
    withheld = dict.fromkeys(("stock", "myelin"))
    return {
        "format_version": FORMAT_VERSION,
        "myelin_version": VERSION,
        "verdict": "not_compared" if error else "different" if comparison.differences.count else "same",
        "error": error,
        "ansible": ansible and {"version": ansible.version, "path": str(ansible.package)},
        "check_mode": not comparison.applies,
        "has_secrets": has_secrets,
        "difference_count": comparison.differences.count,
        "differences": [listed(each) for each in comparison.differences.listed()],
        "not_compared_count": comparison.not_compared.count,
        "not_compared": [
            {name: value for name, value in listed(each).items() if name not in withheld}
            for each in comparison.not_compared.listed()
        ],
        "notices": myelin.notices if myelin else [],
        "jobs": comparison.report.get("jobs", {}),
        "unvetted_plugins": comparison.report.get("unvetted_plugins", {}),
        "runs": {
            name: {
                "exit_code": run.exit_code,
                "hosts": len(run.hosts),
                "results": dict(run.statuses),
                "wall_seconds": round(run.wall_seconds, 3),
                "cpu_seconds": round(run.cpu_seconds, 3),
            }
            for name, run in comparison.runs.items()
        },
    }


def lines(document: dict[str, Any]) -> Iterator[str]:
    sections = (_differences, _not_compared, _notices, _verdict, _costs)
    for section in filter(None, (list(each(document)) for each in sections)):
        yield from ("", *section)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _some(names: list[str]) -> str:
    rest = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {rest} more" if rest > 0 else "")


def _place(finding: dict[str, Any]) -> str:
    return f"{finding['task']} ({finding['file']}:{finding['line']})" if finding["file"] else str(finding["task"])


def _differences(document: dict[str, Any]) -> Iterator[str]:
    findings, place = document["differences"], None
    for finding in findings[:_MOST_DIFFERENCES]:
        if place != (place := _place(finding)):
            yield place
        what = [finding["item"] and f"item {finding['item']}", finding["field"]]
        more = finding["count"] - max(len(finding["hosts"]), 1)
        heading = ": ".join(filter(None, [_some(finding["hosts"]), ", ".join(filter(None, what))]))
        if heading := f"{heading} {f'(and {more} more like it)' * bool(more)}".strip():
            yield f"  {heading}"
        stock, myelin = finding["stock"], finding["myelin"]
        if stock is None and myelin is None:
            yield "    The values differ. They are not shown, since the run has secrets."
        elif stock == myelin:
            yield f"    They differ further on than: {stock}"
        else:
            yield f"    stock:  {stock or '(not shown)'}"
            yield f"    Myelin: {myelin or '(not shown)'}"
    if rest := document["difference_count"] - sum(finding["count"] for finding in findings[:_MOST_DIFFERENCES]):
        yield f"And {rest} more, which often follow from the first. --json lists them."
    if findings:
        yield from ("", "To narrow it down, compare again with each of these. If the difference goes, the cause is:")
        yield from (f"  {setting:<30}{cause}" for setting, cause in _NARROWING.items())
        yield "Please report the difference, whichever it is."


def _not_compared(document: dict[str, Any]) -> Iterator[str]:
    fields: dict[str, dict[str, None]] = {}
    for finding in document["not_compared"]:
        name = re.sub(r"^ansible_facts\.(\w+).*", r"\1", finding["field"] or "all of it")
        fields.setdefault(_place(finding), {})[name] = None
    if fields:
        yield "Not compared, since these are clocks or gauges, or vary between runs of stock Ansible too:"
    # Those of commands are in nearly every playbook, and say least.
    places = sorted(fields, key=lambda place: set(fields[place]) <= {"start", "end", "delta"})
    yield from (f"  {place}: {_some(list(fields[place]))}" for place in places[:_MOST_NOT_COMPARED])
    if places[_MOST_NOT_COMPARED:]:
        yield f"  And fields of {_count(len(places) - _MOST_NOT_COMPARED, 'more task')}, which --json lists."


def _notices(document: dict[str, Any]) -> Iterator[str]:
    yield from document["notices"]
    if unvetted := ", ".join(document["unvetted_plugins"]):
        yield f"Jobs that use these plugins were not sped up: {unvetted}."
        yield "Add those that keep nothing from one call to the next to `trusted_plugins`, and compare again."


def _verdict(document: dict[str, Any]) -> Iterator[str]:
    stock = document["runs"][STOCK]
    results = stock["results"]
    statuses = ", ".join(f"{count} {status}" for status, count in sorted(results.items()))
    scope = f"{_count(sum(results.values()), 'result')} on {_count(stock['hosts'], 'host')} ({statuses})"
    if document["verdict"] == "different":
        yield f"Different: {_count(document['difference_count'], 'difference')} in {scope}."
    else:
        yield f"The same: {scope}{', but for what is not compared' * bool(document['not_compared'])}."
    if stock["exit_code"]:
        yield f"The playbook fails on stock Ansible, with {stock['exit_code']}. Tasks after a failure did not run."


def _costs(document: dict[str, Any]) -> Iterator[str]:
    runs = document["runs"]
    yield f"{'':<13}{'Wall time':>18}{'CPU':>18}"
    for name, title in ((STOCK, "Stock"), (CONTROL, "Stock again"), (MYELIN, "Myelin")):
        if name in runs:
            yield f"{title:<13}{runs[name]['wall_seconds']:>16.1f} s{runs[name]['cpu_seconds']:>16.1f} s"
    ratios = []
    for cost in ("wall_seconds", "cpu_seconds"):
        # The first run also pays for cold caches and for connections that the others reuse.
        ratio = min(run[cost] for name, run in runs.items() if name != MYELIN) / max(runs[MYELIN][cost], 0.001)
        times = f"{max(ratio, 1 / max(ratio, 0.001)):.1f}"
        ratios.append("no change" if times == "1.0" else f"{times} times {'less' if ratio > 1 else 'more'}")
    yield f"{'':<13}{ratios[0]:>18}{ratios[1]:>18}"
