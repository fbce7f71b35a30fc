"""Today's files beside those that 0.1.0 (commit f0a7ff8) and 0.2.0 (commit a6a28dd) wrote for the same project."""

import datetime
import fcntl
import json
import re
import shutil
import time
from collections import Counter
from pathlib import Path

import pytest

from tests.compatibility import files

RELEASES = [Path(__file__).parent / version for version in ("0.1.0", "0.2.0")]
LAST = RELEASES[-1]
# What these hold depends on timing, or on how a release shares out jobs.
OF_ONE_RUN = re.compile(r"\.(workers_replaced\.|(variables|templates|hosts_waited_for)\[\])")
AGENT = ("myelin", "agent", "--state-dir", "state")


def load(folder, name):
    return json.loads((folder / name).read_text())


def shape(value, path=""):
    """The path and JSON type of every value. A list's items share one path."""
    found = {(path, "number" if type(value) in (int, float) else type(value).__name__)}
    if isinstance(value, dict):
        found = found.union(*(shape(item, f"{path}.{key}") for key, item in value.items()))
    elif isinstance(value, list):
        found = found.union(*(shape(item, f"{path}[]") for item in value))
    return found


def jobs_in(trace):
    return [event for event in trace if event["ph"] == "X"]


def report_facts(report, trace):
    """Check what relates the figures to each other, and return those that are the same in every run."""
    jobs = jobs_in(trace)
    assert +Counter(report["jobs"]) == Counter(job["args"]["lane"] for job in jobs)
    assert report["workers_started"] >= len({job["pid"] for job in jobs})
    assert max(job["ts"] + job["dur"] for job in jobs) / 1e6 - 0.1 < report["wall_seconds"] < 180
    assert 0 < report["cpu_seconds"]["controller"] < 180
    assert 0 <= report["cpu_seconds"]["children"] < 180
    assert report["pace"] in ("controller", "targets")
    assert all(0 < count <= len(jobs) for count in report["unvetted_plugins"].values())
    return report["format_version"], report["process_model"], list(report["unvetted_plugins"]), sorted(report["jobs"])


def trace_facts(trace):
    named = {event["pid"] for event in trace if event["ph"] == "M" and event["name"] == "process_name"}
    for job in jobs_in(trace):
        assert shape(job) >= shape(jobs_in(load(LAST, "trace.json"))[0])
        assert job["pid"] in named - {trace[0]["pid"]}
        # The task sleeps for a second, and the unit is the microsecond.
        assert job["name"] != "slow" or 0.9e6 < job["dur"] < 180e6
    jobs = sorted((job["name"], job["args"]["task"], job["args"]["host"]) for job in jobs_in(trace))
    return trace[0]["args"]["format_version"], jobs


def doctor_facts(answer):
    checks = {check["check"]: check for check in answer["checks"]}
    assert {check["status"] for check in checks.values()} <= {"ok", "warning"}
    assert answer["myelin_version"] in checks["versions"]["message"]
    return answer["format_version"], answer["can_run"], checks["switch"]["status"], checks["settings"]["status"]


def checks(folder, name):
    return {check["check"] for check in load(folder, name)["checks"]}


def facts(folder):
    report, trace, record, note = (
        load(folder, name) for name in ("report.json", "trace.json", "state/last_run.json", "state/disabled.json")
    )
    assert report["wall_seconds"] <= record["duration_seconds"] < 180
    return {
        "report": report_facts(report, trace),
        "trace": trace_facts(trace),
        "doctor": doctor_facts(load(folder, "doctor.json")),
        "last run": [record[key] for key in ("format_version", "outcome", "cause", "exit_code", "recap")],
        "disabled": [note["format_version"], note["reason"]],
    }


def test_every_key_keeps_its_type_and_meaning(make_project):
    project = make_project(hosts=2)
    # A zone other than UTC, which the times must not be in.
    project.env["TZ"] = "EST5"
    began = int(time.time())
    run = files.write(project)

    for released in RELEASES:
        for name in (path.relative_to(released) for path in released.rglob("*.json")):
            missing = shape(load(released, name)) - shape(load(project.folder, name))
            assert [path for path, _ in missing if not OF_ONE_RUN.match(path)] == [], (released, name)
        assert facts(project.folder) == facts(released)
        assert checks(released, "doctor.json") <= checks(project.folder, "doctor.json")
    assert checks(LAST, "doctor_playbook.json") <= checks(project.folder, "doctor_playbook.json")
    old, new = (load(each, "compare.json") for each in (LAST, project.folder))
    assert [old[key] == new[key] for key in ("format_version", "verdict", "check_mode", "difference_count")] == [
        True
    ] * 4
    for name, key in (("state/last_run.json", "started"), ("state/disabled.json", "since")):
        moment = datetime.datetime.strptime(load(project.folder, name)[key], "%Y-%m-%dT%H:%M:%S%z")
        assert began <= moment.timestamp() <= time.time()

    # The settings in ansible.cfg that no file shows.
    assert run.warnings == []
    assert "Jobs by lane" in run.stdout
    assert "Myelin is still waiting for" in run.stderr


@pytest.mark.parametrize("released", RELEASES, ids=lambda folder: folder.name)
def test_the_agent_takes_over_the_old_state(make_project, released):
    """The agent was disabled, and then upgraded."""
    project = make_project(hosts=2)
    project.copy(files.PROJECT)
    shutil.copytree(released / "state", project.folder / "state")
    note = load(released, "state/disabled.json")
    refused = project.run(*AGENT, "--once", "--", "short.yml").expect(1)
    assert f"disabled since {note['since']}: {note['reason']}" in refused.stderr
    project.run(*AGENT, "--enable").expect(0)
    assert load(project.folder, "state/last_run.json") == load(released, "state/last_run.json")

    # An agent of the old release may still be in a run.
    with open(project.folder / "state/lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "another run is going on" in project.run(*AGENT, "--once", "--", "short.yml").expect(1).stderr

    project.run(*AGENT, "--once", "--", "short.yml").expect(0)
    assert list(load(project.folder, "state/last_run.json")["recap"]) == ["h1"]
