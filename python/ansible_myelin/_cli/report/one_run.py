"""What `myelin report FILE` prints."""

import textwrap

from ansible_myelin._cli.report import advice
from ansible_myelin._cli.report.layout import fallback_text, reason_text, seconds, share, table, task_title
from ansible_myelin._cli.report.reading import Report, has_profile
from ansible_myelin._insight.names import counted, place

_MOST_TASKS = 10
_MOST_OTHERS = 5
# A variable or a template with less of all tasks' CPU than this is not worth a line.
_LEAST_SHARE = 0.002


def sections(report: Report) -> list[list[str]]:
    details = _profile(report) if has_profile(report) else [["This report is from before tasks were timed."]]
    return [_totals(report), *details, *_fallbacks(report), _advice(report)]


def _totals(report: Report) -> list[str]:
    wall, cpu = report["wall_seconds"], report["cpu_seconds"]
    jobs = counted(sum(report["jobs"].values()), "job")
    hosts = f" on {counted(report['hosts'], 'host')}" if has_profile(report) else ""
    lanes = ", ".join(f"{count:,} {lane}" for lane, count in report["jobs"].items() if count) or "none"
    lines = [
        f"{jobs}{hosts} in {seconds(wall)}, with Myelin {report['myelin_version']} "
        f"and process_model = {report['process_model']}",
        f"  Jobs by lane: {lanes}. Workers started: {report['workers_started']:,}.",
        f"  CPU: {seconds(cpu['controller'])} in the main process, "
        f"and {seconds(cpu['children'])} in workers, ssh and local modules.",
    ]
    if transports := [f"{count:,} {name}" for name, count in report["transports"].items() if count]:
        lines.insert(2, f"  Jobs by transport: {', '.join(transports)}.")
    if has_profile(report):
        limited = report["forks_limited_seconds"]
        for_how_long = f"the limit for {seconds(limited)} ({share(limited, wall)})" if limited else "never the limit"
        lines.append(f"  forks = {report['forks']} was {for_how_long}.")
    return lines


def _profile(report: Report) -> list[list[str]]:
    wall = report["wall_seconds"]
    tasks = (
        (
            *(seconds(task["wall_seconds"]), share(task["wall_seconds"], wall)),
            *(seconds(task["cpu_seconds"]), seconds(task["waiting_seconds"]), task["jobs"], task_title(task)),
        )
        for task in report["tasks"][:_MOST_TASKS]
    )
    hosts = (
        (seconds(host["wall_seconds"]), share(host["wall_seconds"], wall), host["tasks"], host["name"])
        for host in report["hosts_waited_for"][:_MOST_OTHERS]
        if host["wall_seconds"] >= max(0.05, 0.01 * wall)
    )
    return [
        table(
            "Costliest tasks (controller CPU and waiting for targets are summed over hosts)",
            ("Wall", "Share", "CPU", "Waiting", "Jobs", "Task"),
            tasks,
        ),
        _renders(report, "variables", "Variable"),
        _renders(report, "templates", "Template"),
        table("Hosts that others waited for", ("Wall", "Share", "Tasks", "Host"), hosts),
    ]


def _renders(report: Report, key: str, heading: str) -> list[str]:
    least = _LEAST_SHARE * report["task_seconds"]["cpu"]
    rows = (
        (
            seconds(each["cpu_seconds"]),
            seconds(each["waiting_seconds"]),
            each["renders"],
            each["name"] if "name" in each else place(each),
        )
        for each in report[key][:_MOST_OTHERS]
        if each["cpu_seconds"] + each["waiting_seconds"] >= least
    )
    return table(f"Costliest {key}", ("CPU", "Waiting", "Renders", heading), rows)


def _fallbacks(report: Report) -> list[list[str]]:
    def by_reason(key: str) -> list[tuple[int, str]]:
        return [(count, reason_text(reason)) for reason, count in report[key].items() if reason != "idle"]

    fell_back = ((count, fallback_text(reason)) for reason, count in report["transport_fallbacks"].items())
    off = [f"  {name}, because {why}" for name, why in report["optimisations_off"].items()]
    return [
        table("Jobs that left the kept workers", ("Jobs", "Reason"), by_reason("fallbacks")),
        table("Unvetted plugins", ("Jobs", "Plugin"), (each[::-1] for each in report["unvetted_plugins"].items())),
        table("Workers replaced", ("Workers", "Reason"), by_reason("workers_replaced")),
        table("Jobs that fell back to stock's transport", ("Jobs", "Reason"), fell_back),
        off and ["Optimisations that are off", *off],
    ]


def _advice(report: Report) -> list[str]:
    lines = ["Advice"]
    for number, each in enumerate(advice.best(report), 1):
        lines += textwrap.wrap(
            each.text, 100, initial_indent=f"  {number}. ", subsequent_indent="     ", break_long_words=False
        )
        lines.append(f"       {each.line}")
    return lines if len(lines) > 1 else ["These figures support no advice."]
