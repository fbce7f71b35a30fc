"""What a report's figures give grounds for. `pace` is never one of them: it cannot tell local modules from Ansible."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ansible_myelin._cli.report.layout import seconds, share
from ansible_myelin._cli.report.reading import Report, has_profile
from ansible_myelin._insight.names import counted
from ansible_myelin._patching.selection import NOT_WANTED

_MOST = 3
# No advice is given for less of the run than this.
_LEAST_SHARE = 0.1
_LEAST_SECONDS = 0.5
# More forks are advised only up to this load on the CPUs, and to a number that ordinary limits allow.
_MOST_LOAD = 0.8
_MOST_FORKS = 100
# About what it takes to start ssh and Python. Waiting beyond that is the module's own work.
_START_SECONDS = 0.25


class Advice(NamedTuple):
    # A guess at the wall time that it saves, which only ranks and filters.
    gain: float
    text: str
    line: str


def best(report: Report) -> list[Advice]:
    rules = [_keep_workers, _trust_plugins, _optimise]
    if has_profile(report):
        rules += [_raise_forks, _use_mitogen, _render_once, _gather_once, _let_hosts_run_ahead]
    least = max(_LEAST_SECONDS, _LEAST_SHARE * report["wall_seconds"])
    found = (each for rule in rules if report["wall_seconds"] for each in rule(report) if each.gain >= least)
    return sorted(found, reverse=True)[:_MOST]


def _computing_time(report: Report) -> float:
    """The part of the wall time that went to the controller's CPU, or the most that can have."""
    wall: float = report["wall_seconds"]
    if not has_profile(report):
        return min(wall, sum(report["cpu_seconds"].values()))
    cpu, waiting = report["task_seconds"]["cpu"], report["task_seconds"]["waiting"]
    if not cpu:
        return 0.0
    # Jobs that wait side by side still take turns on the CPUs.
    return float(min(wall, max(wall * cpu / (cpu + waiting), cpu / max(1, report["cpus"]))))


def _keep_workers(report: Report) -> Iterator[Advice]:
    if report["process_model"] == "forking":
        text = "Every job started a process of its own. To keep workers between jobs, set under [myelin]:"
        yield Advice(_computing_time(report) / 2, text, "process_model = pool")


def _trust_plugins(report: Report) -> Iterator[Advice]:
    unvetted, jobs = report["unvetted_plugins"], sum(report["jobs"].values())
    # A name that would break the line, or match other plugins, is not one of Ansible's.
    names = [name for name in unvetted if re.fullmatch(r"[\w.-]+", name)]
    if names and jobs and report["process_model"] != "forking":
        forked = min(jobs, report["fallbacks"].get("unvetted_plugin") or max(unvetted.values()))
        text = (
            f"Unvetted plugins kept {forked:,} of {counted(jobs, 'job')} off the kept workers. "
            "If nothing that they keep changes a later result, add them under [myelin]:"
        )
        line = f"trusted_plugins = {', '.join([*report['trusted_plugins'], *names])}"
        # A forked job costs several times what a kept one does.
        yield Advice(_computing_time(report) * 2 * forked / (jobs + 2 * forked), text, line)


def _optimise(report: Report) -> Iterator[Advice]:
    if off := [name for name, why in report["optimisations_off"].items() if why == NOT_WANTED]:
        text = f"The settings turn off {counted(len(off), 'optimisation')}. Unless that is needed, set under [myelin]:"
        yield Advice(_computing_time(report) * min(0.5, 0.05 * len(off)), text, "optimisations = all")


def _raise_forks(report: Report) -> Iterator[Advice]:
    wall, cpu, forks = report["wall_seconds"], report["cpu_seconds"], report["forks"]
    # Local modules count here, since more of them would need the same CPUs. The main process can use only one.
    load = max(0.01, cpu["controller"] / wall, sum(cpu.values()) / wall / max(1, report["cpus"]))
    wanted = min(report["largest_batch"], int(forks * _MOST_LOAD / load), _MOST_FORKS)
    if wanted >= 1.5 * forks > 0 and report["task_seconds"]["waiting"] > report["task_seconds"]["cpu"]:
        limited = report["forks_limited_seconds"]
        text = (
            f"Jobs waited for a free fork for {share(limited, wall)} of the run, while the controller was "
            f"{share(load, 1)} busy. Set under [defaults]:"
        )
        yield Advice(limited * (1 - forks / wanted), text, f"forks = {wanted}")


def _use_mitogen(report: Report) -> Iterator[Advice]:
    jobs, waiting = report["modules_on_stock"]["jobs"], report["modules_on_stock"]["waiting_seconds"]
    # Mitogen has to start on each host first.
    if waiting and jobs >= 3 * report["hosts"]:
        text = (
            f"{counted(jobs, 'job')} each started Python on a target, and waited {seconds(waiting)} in all. "
            "To keep it running, pip install 'ansible-myelin[mitogen]' and set under [myelin]:"
        )
        part = min(waiting, jobs * _START_SECONDS) / max(waiting, sum(report["task_seconds"].values()))
        yield Advice(report["wall_seconds"] * part * (1 - report["hosts"] / max(1, jobs)), text, "transport = mitogen")
    elif missing := report["transport_fallbacks"].get("unavailable"):
        text = f"{counted(missing, 'job')} took stock's transport, because Mitogen is missing or untested. Run:"
        part = min(1, missing * _START_SECONDS / max(_START_SECONDS, sum(report["task_seconds"].values())))
        yield Advice(report["wall_seconds"] * part, text, "pip install --upgrade 'ansible-myelin[mitogen]'")


def _render_once(report: Report) -> Iterator[Advice]:
    totals, hosts = report["task_seconds"], max(1, report["hosts"])
    for variable in report["variables"][:1]:
        name, renders = variable["name"], variable["renders"]
        cost = variable["cpu_seconds"] + variable["waiting_seconds"]
        if renders >= 2 * hosts and cost and name.isidentifier():
            gain = _computing_time(report) * variable["cpu_seconds"] / max(totals["cpu"], cost)
            gain += report["wall_seconds"] * variable["waiting_seconds"] / max(sum(totals.values()), cost)
            text = (
                f"The variable {name} was rendered {renders:,} times for {counted(hosts, 'host')}, which took "
                f"{seconds(cost)}. If its value stays the same for a host, add this task before its first use:"
            )
            yield Advice(gain * (1 - hosts / renders), text, f'- set_fact: {{{name}: "{{{{ {name} }}}}"}}')


def _gather_once(report: Report) -> Iterator[Advice]:
    gathering = [task for task in report["tasks"] if task["action"] == "gather_facts"]
    jobs, wall = (sum(task[key] for task in gathering) for key in ("jobs", "wall_seconds"))
    if jobs > report["hosts"]:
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
    # Half, since each host's own delays stay.
    yield Advice((waited - slowest) / 2, text, "strategy: free")
