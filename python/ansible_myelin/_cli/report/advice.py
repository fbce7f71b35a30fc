"""The changes that would shorten a run, each with an estimate. `make bench BENCH=advice` holds those to real runs."""

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ansible_myelin._cli.report.layout import seconds, share, title_of
from ansible_myelin._cli.report.reading import Report, has_profile, run_seconds
from ansible_myelin._insight.meter import ONE_CALL, SIDE_BY_SIDE
from ansible_myelin._insight.names import counted

_MOST = 3
_LEAST_SHARE = 0.02
_LEAST_SECONDS = 0.5
LEAST = f"both {_LEAST_SHARE:.0%} of this run and {_LEAST_SECONDS} s"
# More forks are advised only up to this load on the CPUs, and to a number that ordinary limits allow.
_MOST_LOAD = 0.8
_MOST_FORKS = 100
_MOST_LOOP_FORKS = 10
# About what it takes to start ssh and Python, where the report does not say.
_START_SECONDS = 0.25
# Starting Mitogen on a host costs as much as this many module calls.
_CALLS_TO_START_MITOGEN = 2
# A package manager's call is mostly reading its lists, up to this long.
_PACKAGE_CALL_SECONDS = 1.5
# Of an item's waiting, about this much is computing on its target, which other items would compete for.
_ITEM_CPU_SECONDS = 0.15
# A variable with less may only be the first to import a plugin in each process.
_LEAST_SHARE_OF_VARIABLE = 0.1
_LONGEST_TITLE = 80


class Advice(NamedTuple):
    # The wall time that it would save.
    gain: float
    text: str
    line: str


def best(report: Report) -> list[Advice]:
    rules = [_keep_workers, _trust_plugins]
    if has_profile(report):
        rules += [_raise_forks, _use_mitogen, _render_once, _gather_less, _let_hosts_run_ahead]
    if "wall_split" in report:
        rules += [_use_pipelining, _shorten_loops]
    least = max(_LEAST_SECONDS, _LEAST_SHARE * run_seconds(report))
    found = (each for rule in rules if report["wall_seconds"] > 0 for each in rule(report) if each.gain >= least)
    return sorted(found, reverse=True)[:_MOST]


def _cpu(report: Report) -> float:
    return float(report["task_seconds"]["cpu"] if has_profile(report) else sum(report["cpu_seconds"].values()))


def _computing_time(report: Report) -> float:
    """The part of the wall time that went to the controller's CPU. Of an older report, the most that can have."""
    if "wall_split" in report:
        return float(report["wall_split"]["controller"] + report["wall_split"]["rendering"])
    return float(min(report["wall_seconds"], _cpu(report) / max(1, report.get("cpus", 1))))


def _wall_of_cpu(report: Report, cpu: float) -> float:
    return _computing_time(report) * min(1.0, cpu / _cpu(report)) if _cpu(report) else 0.0


def _wall_of_waiting(report: Report, waiting: float) -> float:
    total = report["task_seconds"]["waiting"]
    return float((report["wall_seconds"] - _computing_time(report)) * min(1.0, waiting / total)) if total else 0.0


def _idle_time(report: Report) -> float:
    """The most that running more at once can save. Local modules count, since they need the same CPUs."""
    cpu = report["cpu_seconds"]
    return float(report["wall_seconds"] - max(cpu["controller"], sum(cpu.values()) / max(1, report["cpus"])))


def _keep_workers(report: Report) -> Iterator[Advice]:
    if report["process_model"] == "forking":
        text = "Every job started a process of its own. To keep workers between jobs, set under [myelin]:"
        yield Advice(_computing_time(report) * 2 / 3, text, "process_model = pool")


def _trust_plugins(report: Report) -> Iterator[Advice]:
    jobs = sum(report["jobs"].values())
    if "untrusted_plugins" in report:
        plugins = report["untrusted_plugins"]
    else:
        # A forked job costs about three times what a kept one does.
        uses = sum(report["unvetted_plugins"].values())
        plugins = [
            {"name": name, "jobs": count, "cpu_seconds_saved": _cpu(report) * 2 * count / max(1, jobs + 2 * uses)}
            for name, count in report["unvetted_plugins"].items()
        ]
    # A name that would break the line, or match other plugins, is not one of Ansible's.
    plugins = [each for each in plugins if re.fullmatch(r"[\w.-]+", each["name"])]
    if plugins and report["process_model"] != "forking":
        # A job that uses several is counted for each, and its saving is divided among them.
        uses = sum(each["jobs"] for each in plugins)
        forked = min(uses, report["fallbacks"].get("unvetted_plugin") or jobs)
        saved = sum(each["cpu_seconds_saved"] for each in plugins)
        text = (
            f"{forked:,} of {counted(jobs, 'job')} were forked for the sake of {counted(len(plugins), 'plugin')}. "
            "If nothing that those keep from one call to the next changes a result, set under [myelin]:"
        )
        names = [*report["trusted_plugins"], *(each["name"] for each in plugins)]
        yield Advice(_wall_of_cpu(report, saved), text, f"trusted_plugins = {', '.join(names)}")


def _raise_forks(report: Report) -> Iterator[Advice]:
    wall, forks, hosts = report["wall_seconds"], report["forks"], report["largest_batch"]
    load = max(0.01, 1 - _idle_time(report) / wall)
    wanted = min(hosts, int(forks * _MOST_LOAD / load), _MOST_FORKS)
    if wanted > forks > 0:
        limited = report["forks_limited_seconds"] * (1 - _computing_time(report) / wall)
        waited = report["wall_split"]["free_fork"] if "wall_split" in report else limited
        # A task's hosts go through the forks in rounds, and all but the first round wait.
        rounds, fewer = math.ceil(hosts / forks), math.ceil(hosts / wanted)
        text = (
            f"Jobs waited {seconds(waited)} for a free fork, while the controller was {share(load, 1)} busy. "
            "Set under [defaults]:"
        )
        yield Advice(min(waited * (rounds - fewer) / (rounds - 1), _idle_time(report)), text, f"forks = {wanted}")


def _use_mitogen(report: Report) -> Iterator[Advice]:
    modules = report["modules_on_stock"]
    if missing := report["transport_fallbacks"].get("unavailable"):
        text = f"{counted(missing, 'job')} took stock's transport, because Mitogen is missing or untested. Run:"
        gain = _wall_of_waiting(report, missing * _START_SECONDS)
        yield Advice(gain, text, "pip install --upgrade 'ansible-myelin[mitogen]'")
    elif calls := modules.get("calls", modules["jobs"]):
        guess = _wall_of_waiting(report, min(modules["waiting_seconds"], calls * _START_SECONDS))
        gain = modules.get("starting_wall_seconds", guess) * (1 - _CALLS_TO_START_MITOGEN * report["hosts"] / calls)
        text = (
            f"{counted(calls, 'module call')} each started Python on a target. To keep it running there, "
            "with ansible-myelin[mitogen] installed, set under [myelin]:"
        )
        yield Advice(gain, text, "transport = mitogen")


def _use_pipelining(report: Report) -> Iterator[Advice]:
    text = (
        "Each module was copied to its target before it ran. If sudo there needs no terminal, set under [connection]:"
    )
    yield Advice(report["modules_on_stock"]["copying_wall_seconds"], text, "pipelining = true")


def _shorten_loops(report: Report) -> Iterator[Advice]:
    for loop in (each for each in report["costly_loops"] if each["waiting_seconds"]):
        items, per_item = loop["items"] / loop["jobs"], loop["waiting_seconds"] / loop["items"]
        what = (
            f"{_named(loop)} waited for {counted(loop['items'], 'item')} on {counted(loop['jobs'], 'job')}, one by one."
        )
        if loop["remedy"] == ONE_CALL:
            gain = loop["waiting_wall_seconds"] * (1 - 1 / items) * min(1.0, _PACKAGE_CALL_SECONDS / per_item)
            text = f"{what} Its module takes a list. Delete the loop, and give the module the loop's list:"
            yield Advice(gain, text, 'name: "{{ THE_LIST }}"')
        elif loop["remedy"] == SIDE_BY_SIDE:
            forks = min(math.ceil(items), _MOST_LOOP_FORKS)
            gain = loop["waiting_wall_seconds"] * (1 - math.ceil(items / forks) / items)
            text = f"{what} If no item depends on another, or gets in its way on the target, add to the task's vars:"
            gain = min(gain * (1 - _ITEM_CPU_SECONDS / per_item), _idle_time(report))
            yield Advice(gain, text, f"myelin_loop_forks: {forks}")


def _named(task: dict[str, Any]) -> str:
    return title_of(task).fitted(_LONGEST_TITLE)


def _render_once(report: Report) -> Iterator[Advice]:
    hosts = max(1, report["hosts"])
    for variable in report["variables"][:1]:
        name, renders = variable["name"], variable["renders"]
        if renders >= 2 * hosts and name.isidentifier():
            cpu, waiting = variable["cpu_seconds"], variable["waiting_seconds"]
            text = (
                f"The variable {name} was rendered {renders:,} times for {counted(hosts, 'host')}, which took "
                f"{seconds(cpu + waiting)}. If its value stays the same for a host, add this task before its first use:"
            )
            gain = (_wall_of_cpu(report, cpu) + _wall_of_waiting(report, waiting)) * (1 - hosts / renders)
            if gain >= _LEAST_SHARE_OF_VARIABLE * run_seconds(report):
                yield Advice(gain, text, f'- set_fact: {{{name}: "{{{{ {name} }}}}"}}')


def _gather_less(report: Report) -> Iterator[Advice]:
    # The task that Ansible adds has the place of its play.
    gathering = [task for task in report["tasks"] if task["action"] == task["name"] == "gather_facts"]
    jobs, wall = (sum(task[key] for task in gathering) for key in ("jobs", "wall_seconds"))
    if gathering and not report.get("facts_read", True):
        plays = ", ".join(_named(task | {"name": ""}) for task in gathering[:_MOST])
        more = f" and {len(gathering) - _MOST} more" if gathering[_MOST:] else ""
        text = (
            "Facts were gathered, and no template or condition read one. If no plugin, skipped task or later run "
            f"needs them, add to the play at {plays}{more}:"
        )
        # Another task will then be the first to connect.
        yield Advice(wall - min(_START_SECONDS, wall / 2), text, "gather_facts: false")
    elif jobs > report["hosts"]:
        text = (
            f"Facts were gathered {jobs:,} times for {counted(report['hosts'], 'host')}, which took {seconds(wall)}. "
            "If later plays can use the first one's, set under [defaults]:"
        )
        yield Advice(wall * (1 - report["hosts"] / jobs), text, "gathering = smart")


def _let_hosts_run_ahead(report: Report) -> Iterator[Advice]:
    waited = report["waited_for_seconds"]
    # Under any strategy, the run lasts until the slowest host is done.
    slowest = max((host["wall_seconds"] for host in report["hosts_waited_for"]), default=waited)
    text = (
        f"For {seconds(waited)} hosts waited for one another, and not always for the same one. "
        "To a play in which no host depends on another's progress, add:"
    )
    yield Advice(min(waited - slowest, _idle_time(report)), text, "strategy: free")
