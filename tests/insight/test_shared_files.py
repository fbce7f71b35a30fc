"""Runs that are given the same trace and report."""

import json
import os
import threading

from ansible_myelin._insight import files
from tests.cli.conftest import folder  # noqa: F401


def tasks_in(path):
    return [event["name"] for event in json.loads(path.read_text()) if event["ph"] == "X"]


def test_a_nested_run_gets_a_trace_of_its_own(make_project):
    project = make_project(hosts=1)
    tasks = "[debug: {}, debug: {}, {name: nest, raw: ansible h1 -m debug}]"
    run = project.playbook(
        project.write("site.yml", f"[{{hosts: all, gather_facts: no, tasks: {tasks}}}]"), model="pool"
    )
    run.expect(0)
    (inner,) = run.folder.glob("trace.*.json")
    assert (tasks_in(run.folder / "trace.json"), tasks_in(inner)) == (["debug", "debug", "nest"], ["debug"])
    assert sum(run.report["jobs"].values()) == 3


def test_a_fork_that_runs_plays_does_not_write_in_its_parents_trace(folder):  # noqa: F811
    result = folder.python("""
        from ansible_myelin import run_in_fork
        from ansible_myelin._insight.trace import Trace

        trace = Trace("trace.json")
        add = lambda task: trace.add_job(host="h", task=task, lane="fork", pid=1, track=1, started=0)
        run_in_fork(lambda: add("a long name in the child"))
        add("parent")
    """)
    assert result.returncode == 0, result.stderr
    (inner,) = folder.path.glob("trace.*.json")
    assert (tasks_in(folder.path / "trace.json"), tasks_in(inner)) == (["parent"], ["a long name in the child"])


def test_a_report_waits_for_another_runs(tmp_path):
    path = tmp_path / "report.json"
    other = files.claim(str(path))
    writer = threading.Thread(target=files.replace_text, args=(str(path), "[]"))
    writer.start()
    writer.join(0.1)
    os.write(other, b'["the other, and longer"]')
    os.close(other)
    writer.join()
    assert path.read_text() == "[]"
