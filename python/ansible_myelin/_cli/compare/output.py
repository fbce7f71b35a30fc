"""A comparison as a JSON document, and that document as text."""

import dataclasses
import re
from collections.abc import Iterator
from typing import Any

from ansible_myelin._cli.compare.comparison import CONTROL, MYELIN, STOCK, Comparison
from ansible_myelin._cli.compare.findings import Finding
from ansible_myelin._cli.compare.run import Run
from ansible_myelin._insight.names import counted
from ansible_myelin._native import VERSION

FORMAT_VERSION = 1
_MOST_DIFFERENCES = 20
_MOST_NOT_COMPARED = 10
_MOST_NAMES = 6
_MOST_STOPS = 5
# With fewer results than this, the ratios would be those of starting Python.
_FEWEST_RESULTS = 20
_NARROWING = {
    "MYELIN_OPTIMISATIONS=none": "an optimisation; name half of them in `optimisations` to find which",
    "MYELIN_PROCESS_MODEL=forking": "something that a kept worker keeps, often in one of `trusted_plugins`",
    "MYELIN_TRANSPORT=stock": "`transport = mitogen`; set `myelin_transport: stock` for that task",
}


def document(comparison: Comparison, error: str | None) -> dict[str, Any]:
    def listed(finding: Finding) -> dict[str, Any]:
        return dataclasses.asdict(finding) | {"hosts": sorted(finding.hosts)}

    ansible, stock, myelin = comparison.ansible, comparison.runs.get(STOCK), comparison.runs.get(MYELIN)
    has_secrets = any(run.has_secrets for run in comparison.runs.values())
    withheld = dict.fromkeys(("stock", "myelin"))
    return {
        "format_version": FORMAT_VERSION,
        "myelin_version": VERSION,
        "verdict": _verdict_of(comparison, error),
        "error": error,
        "coverage": stock and stock.coverage,
        "ended_early": [dataclasses.asdict(stop) for stop in comparison.stops],
        "ratios": None if error else _ratios(comparison.runs),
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


def _verdict_of(comparison: Comparison, error: str | None) -> str:
    if error and (MYELIN in comparison.runs or not comparison.stops):
        return "not_compared"
    return "different" if comparison.differences.count else "incomplete" if comparison.stops else "same"


def _ratios(runs: dict[str, Run]) -> dict[str, float] | None:
    """Stock's cost over Myelin's, if both did the same work and that was enough to tell."""
    myelin, coverage = runs[MYELIN], runs[STOCK].coverage
    # The first run also pays for cold caches and for connections that the others reuse.
    alike = [run for name, run in runs.items() if name != MYELIN and run.statuses == myelin.statuses]
    has_run = myelin.statuses.total() - myelin.statuses["skipped"] - myelin.statuses["unreachable"]
    if not (alike and coverage and has_run >= _FEWEST_RESULTS):
        return None
    if myelin.exit_code and coverage["tasks_not_reached"] > coverage["tasks"]["total"] / 2:
        return None
    return {
        "wall": round(min(run.wall_seconds for run in alike) / max(myelin.wall_seconds, 0.001), 2),
        "cpu": round(min(run.cpu_seconds for run in alike) / max(myelin.cpu_seconds, 0.001), 2),
    }


def lines(document: dict[str, Any]) -> Iterator[str]:
    sections = [_differences, _not_compared, _notices, _stops, _verdict, _costs]
    if document["error"]:
        sections = [_stops, _verdict] if document["verdict"] == "incomplete" else [_coverage]
    for section in filter(None, (list(each(document)) for each in sections)):
        yield from ("", *section)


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
        yield "Not compared, since these are clocks, gauges or sets, or vary between runs of stock Ansible too:"
    # Those of commands are in nearly every playbook, and say least.
    places = sorted(fields, key=lambda place: set(fields[place]) <= {"start", "end", "delta"})
    yield from (f"  {place}: {_some(list(fields[place]))}" for place in places[:_MOST_NOT_COMPARED])
    if places[_MOST_NOT_COMPARED:]:
        yield f"  And fields of {counted(len(places) - _MOST_NOT_COMPARED, 'more task')}, which --json lists."


def _notices(document: dict[str, Any]) -> Iterator[str]:
    yield from document["notices"]
    if unvetted := ", ".join(document["unvetted_plugins"]):
        yield f"Jobs that use these plugins were not sped up: {unvetted}."
        yield "Add those that keep nothing from one call to the next to `trusted_plugins`, and compare again."


def _stops(document: dict[str, Any]) -> Iterator[str]:
    stops = document["ended_early"]
    for stop in stops[:_MOST_STOPS]:
        if stop["task"]:
            yield f"Stock Ansible stopped at {_place(stop)}"
            yield f"  {stop['status'].capitalize()}: {_some(stop['hosts'])}"
        else:
            yield "An error ended stock Ansible's run."
        message = "Its message is not shown, since the run has secrets." if stop["message"] is None else stop["message"]
        yield from (f"  {line}" for line in message.splitlines())
    if stops[_MOST_STOPS:]:
        yield f"And at {counted(len(stops) - _MOST_STOPS, 'more task')}, which --json lists."
    if stops:
        yield "What to try:"
        yield from (f"  {line}" for line in _what_to_try(document))


def _what_to_try(document: dict[str, Any]) -> Iterator[str]:
    stops, check = document["ended_early"], " --check" * document["check_mode"]
    statuses = {stop["status"] for stop in stops}
    if any(stop["message"] is None for stop in stops):
        yield f"`ansible-playbook{check}` with the same arguments shows the message."
    if "unreachable" in statuses:
        yield "Make `ansible HOST -m ping` work, for a `delegate_to` too, or leave those hosts out with --limit."
    if statuses == {"unreachable"}:
        return
    if document["check_mode"]:
        yield "In check mode a task fails if it needs what an earlier one would have made, as on a fresh host."
        yield "If so, compare on hosts that the playbook has set up, or use --apply on hosts that you can spare."
    elif not document["runs"][STOCK]["exit_code"]:
        yield "The first run passed, and a later one did not. Give --reset, so that each meets the same targets."
    yield f"Otherwise make `ansible-playbook{check}` pass, or leave that part out with --limit or --skip-tags."


def _verdict(document: dict[str, Any]) -> Iterator[str]:
    stock = document["runs"][STOCK]
    results = stock["results"]
    statuses = ", ".join(f"{count:,} {status}" for status, count in sorted(results.items()))
    scope = f"{counted(sum(results.values()), 'result')} on {counted(stock['hosts'], 'host')} ({statuses})"
    scope_of_same = f"{scope}{', but for what is not compared' * bool(document['not_compared'])}"
    if document["verdict"] == "different":
        yield f"Different: {counted(document['difference_count'], 'difference')} in {scope}."
    elif document["verdict"] == "same":
        yield f"The same: {scope_of_same}."
    elif document["error"]:
        yield "Incomplete: stock Ansible ended too early for anything to be compared, so Myelin did not run."
    else:
        yield "Incomplete: stock Ansible ended early, so the rest of the playbook was not compared."
        yield f"No difference in the part that ran: {scope_of_same}."
    yield from _coverage(document)


def _coverage(document: dict[str, Any]) -> Iterator[str]:
    if not (coverage := document["coverage"]):
        return
    plays, tasks, hosts = (
        f"{coverage[f'{noun}s']['ran']:,} of {counted(coverage[f'{noun}s']['total'], noun)}"
        for noun in ("play", "task", "host")
    )
    yield f"Coverage: {plays}, {tasks} and {hosts} ran."
    reached = coverage["tasks"]["total"] - coverage["tasks_not_reached"]
    for count, what in (
        (coverage["empty_plays"], "Plays with no host or no task to run"),
        (reached - coverage["tasks"]["ran"], "Tasks that were skipped or unreachable on every host"),
        (coverage["tasks_not_reached"], "Tasks that no host reached, without those that they would include"),
    ):
        if count:
            yield f"  {what}: {count:,}"
    if document["check_mode"]:
        yield f"  Results that were skipped only by check mode: {coverage['skipped_by_check_mode']:,}"


def _costs(document: dict[str, Any]) -> Iterator[str]:
    runs, ratios = document["runs"], document["ratios"]
    if not ratios:
        yield "Speed is not compared: too little ran, or the two sides did different work."
        return
    yield f"{'':<13}{'Wall time':>18}{'CPU':>18}"
    for name, title in ((STOCK, "Stock"), (CONTROL, "Stock again"), (MYELIN, "Myelin")):
        if name in runs:
            yield f"{title:<13}{runs[name]['wall_seconds']:>16.1f} s{runs[name]['cpu_seconds']:>16.1f} s"
    yield f"{'':<13}{_times(ratios['wall']):>18}{_times(ratios['cpu']):>18}"


def _times(ratio: float) -> str:
    times = f"{max(ratio, 1 / max(ratio, 0.001)):.1f}"
    return "no change" if times == "1.0" else f"{times} times {'less' if ratio > 1 else 'more'}"
