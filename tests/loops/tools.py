import json

import yaml

from tests.differential.lanes import lane_problems
from tests.support.run import read

MEET = "{{ playbook_dir }}/meet {{ scratch }}/{{ inventory_hostname }} {{ item }}"


def write_play(project, *tasks, forks, **keywords):
    play = {"hosts": "all", "gather_facts": False, "vars": {"myelin_loop_forks": forks}, "tasks": list(tasks)}
    return project.write("site.yml", yaml.safe_dump([play | keywords]))


def meeting(count, action="raw", **keywords):
    """A task whose items succeed only if they all run at once, and each only once."""
    return {"name": "meet", action: f"{MEET} {count}", "loop": list(range(count)), **keywords}


def item_events(run):
    return [event for event in json.loads(read(run.folder / "trace.json")) if event.get("cat") == "item"]


def forked_items(run):
    """{task: the places of the items that had a process}"""
    found = {}
    for event in item_events(run):
        if event["ph"] == "B":
            found.setdefault(event["args"]["task"], set()).add(event["args"]["item"])
    return found


def lanes_of_loops(run, model):
    """Under `threading`, a loop's job moves to a process."""
    if model != "threading":
        return lane_problems(run, model)
    looping = forked_items(run)
    return [f"--- {job} forked on a thread" for job in run.jobs if job.task in looping and job.lane == "thread"]
