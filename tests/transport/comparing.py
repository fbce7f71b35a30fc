"""Comparing with stock Ansible without Mitogen, and checking each job's transport."""

import json
import re

from tests.differential.harness import compare, compare_with
from tests.differential.lanes import count_problems


def write_tasks(project, *tasks):
    project.write("site.yml", json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))


def transport_problems(run, model):
    """A task goes by Mitogen unless its name ends with [stock], [none] or a fallback's key."""
    problems = count_problems(run, model)
    for job in run.jobs:
        named = re.search(r"\[(\w+)\]$", job.task)
        expected = named[1] if named else "none" if job.task in ("assert", "debug", "set_fact") else "mitogen"
        if (job.transport or "none") != expected:
            problems.append(f"--- {job.task!r} on {job.host} went by {job.transport}")
    return problems


def agree(project, *args, models=("pool",), **options):
    return compare(project, *args, models=models, lanes=transport_problems, **options)


def agree_on(machine, project, *args, afterwards=lambda: None, **options):
    """Each side gets a fresh machine."""

    def launch(**how):
        with machine:
            project.write("inventory.json", json.dumps({"all": {"hosts": {"h1": machine.host_vars("h1")}}}))
            run = project.playbook(*args, **how)
            afterwards()
            return run

    return compare_with(project, launch, models=("pool",), lanes=transport_problems, **options)
