"""What `myelin report FILE` prints."""

from ansible_myelin._cli.report import advice
from ansible_myelin._cli.report.layout import (
    WALL_PARTS,
    fallback_text,
    in_order_text,
    reason_text,
    seconds,
    share,
    table,
    title_of,
    wrapped,
)
from ansible_myelin._cli.report.reading import Report, has_profile, run_seconds
from ansible_myelin._insight.names import counted

_MOST_TASKS = 10
_MOST_OTHERS = 5
# A variable or a template with less of all tasks' CPU than this is not worth a line.
_LEAST_SHARE = 0.002


def sections(report: Report) -> list[list[str]]:
    details = _profile(report) if has_profile(report) else [["This report is from before tasks were timed."]]
    return [_heading(report), _wall_split(report), _advice(report), *details, _totals(report), *_fallbacks(report)]


def _heading(report: Report) -> list[str]:
    jobs = counted(sum(report["jobs"].values()), "job")
    hosts = f" on {counted(report['hosts'], 'host')}" if has_profile(report) else ""
    return wrapped(
        f"{jobs}{hosts} in {seconds(run_seconds(report))}, with Myelin {report['myelin_version']} "
        f"and process_model = {report['process_model']}"
    )


def _wall_split(report: Report) -> list[str]:
    if "wall_split" not in report:
        return []
    parts = ((report["wall_split"][key], title) for key, title in WALL_PARTS.items())
    rows = ((seconds(part), share(part, run_seconds(report)), title) for part, title in parts)
    return table("Where the wall time went", ("Wall", "Share", ""), rows)


def _totals(report: Report) -> list[str]:
    cpu = report["cpu_seconds"]
    lanes = ", ".join(f"{count:,} {lane}" for lane, count in report["jobs"].items() if count) or "none"
    lines = [
        f"Jobs by lane: {lanes}. Workers started: {report['workers_started']:,}.",
        f"CPU: {seconds(cpu['controller'])} in the main process, "
        f"and {seconds(cpu['children'])} in workers, ssh and local modules.",
    ]
    if transports := [f"{count:,} {name}" for name, count in report["transports"].items() if count]:
        lines.insert(1, f"Jobs by transport: {', '.join(transports)}.")
    if has_profile(report):
        limited = report["forks_limited_seconds"]
        for_how_long = f"the limit for {seconds(limited)}" if limited else "never the limit"
        lines.append(f"forks = {report['forks']} was {for_how_long}.")
    return ["Totals", *(line for text in lines for line in wrapped(text, "  ", "    "))]


def _profile(report: Report) -> list[list[str]]:
    wall = run_seconds(report)
    tasks = (
        (
            *(seconds(task["wall_seconds"]), share(task["wall_seconds"], wall)),
            *(seconds(task["cpu_seconds"]), seconds(task["waiting_seconds"]), task["jobs"], title_of(task)),
        )
        for task in report["tasks"][:_MOST_TASKS]
    )
    hosts = (
        (seconds(host["wall_seconds"]), share(host["wall_seconds"], wall), host["tasks"], title_of(host))
        for host in report["hosts_waited_for"][:_MOST_OTHERS]
        if host["wall_seconds"] >= max(0.05, 0.01 * wall)
    )
    return [
        table(
            "Costliest tasks (CPU and waiting are summed over hosts)",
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
            title_of(each),
        )
        for each in report[key][:_MOST_OTHERS]
        if each["cpu_seconds"] + each["waiting_seconds"] >= least
    )
    return table(f"Costliest {key}", ("CPU", "Waiting", "Renders", heading), rows)


def _fallbacks(report: Report) -> list[list[str]]:
    def by_reason(key: str) -> list[tuple[int, str]]:
        return [(count, reason_text(reason)) for reason, count in report[key].items() if reason != "idle"]

    fell_back = ((count, fallback_text(reason)) for reason, count in report["transport_fallbacks"].items())
    in_order = ((count, in_order_text(reason)) for reason, count in report["loops_in_order"].items())
    off = [
        line for pair in report["optimisations_off"].items() for line in wrapped(", because ".join(pair), "  ", "    ")
    ]
    return [
        table("Jobs that left the kept workers", ("Jobs", "Reason"), by_reason("fallbacks")),
        table("Unvetted plugins", ("Jobs", "Plugin"), (each[::-1] for each in report["unvetted_plugins"].items())),
        table("Workers replaced", ("Workers", "Reason"), by_reason("workers_replaced")),
        table("Jobs that fell back to stock's transport", ("Jobs", "Reason"), fell_back),
        table("Loops that ran in order despite myelin_loop_forks", ("Loops", "Reason"), in_order),
        off and ["Optimisations that are off", *off],
    ]


def _advice(report: Report) -> list[str]:
    best = advice.best(report)
    lines = ["Advice" + " (the savings overlap)" * (len(best) > 1)]
    for number, each in enumerate(best, 1):
        lines += wrapped(f"Saves about {seconds(each.gain)}. {each.text}", f"  {number}. ", "     ")
        # It is to be copied, so it stays whole.
        lines.append(f"       {each.line}")
    return lines if best else wrapped(f"No change that Myelin knows of would save {advice.LEAST}.")
