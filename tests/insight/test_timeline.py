"""The trace and the stall notice."""

import itertools
import json
import os
import re
import signal
import subprocess
import sys
from collections import defaultdict

import pytest

from tests.support.run import Record, wait_until

# The last task waits for as long as the test wants.
SITE = """
    - hosts: all
      gather_facts: false
      tasks:
        - {name: 'say "grüß"', debug: {}}
        - {name: wait, shell: "until [ -e {{ scratch }}/go ]; do sleep 0.1; done", when: number == 2}
"""


def spans(run):
    """Check the trace against the Trace Event Format, and give its complete events."""
    events = json.loads((run.folder / "trace.json").read_text())
    named = {event["pid"] for event in events if (event["ph"], event["name"]) == ("M", "process_name")}
    tracks = defaultdict(list)
    for event in events:
        assert event["ph"] in ("M", "X")
        if event["ph"] == "X":
            assert all(type(event[key]) is int and event[key] >= 0 for key in ("pid", "tid", "ts", "dur"))
            assert event["pid"] in named
            assert event["args"].keys() - {"transport"} == {"host", "task", "lane"}
            tracks[event["pid"], event["tid"]].append(event)
    # A viewer drops spans that overlap on one track without nesting.
    for track in tracks.values():
        for earlier, later in itertools.pairwise(sorted(track, key=lambda event: event["ts"])):
            assert earlier["ts"] + earlier["dur"] <= later["ts"]
    return [event for event in events if event["ph"] == "X"]


@pytest.mark.parametrize(("model", "lane"), [("pool", "persistent"), ("threading", "thread"), ("forking", "fork")])
@pytest.mark.long
def test_a_stalled_job_is_named_and_then_traced(make_project, model, lane):
    project = make_project(hosts=6, forks=3)
    project.write("site.yml", SITE)
    running = project.start("ansible-playbook", "site.yml", model=model, env={"MYELIN_STALL_NOTICE": 1})
    wait_until(lambda: running.stderr.count("  h2: wait (") >= 2, "two notices")
    (project.scratch / "go").touch()
    run = running.wait().expect(0)

    waited = [int(seconds) for seconds in re.findall(r"^  h2: wait \((\d+) s\)$", run.stderr, re.M)]
    assert waited[0] >= 1 and waited[1] >= 2
    assert "Myelin" not in run.stdout
    jobs = {(span["args"]["host"], span["name"]): span for span in spans(run)}
    assert jobs.keys() == set(itertools.product(project.hosts, ['say "grüß"', "wait"]))
    assert jobs["h2", "wait"]["dur"] >= 2_000_000
    assert jobs["h2", "wait"]["args"]["lane"] == lane


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["interrupted", "killed"])
def test_a_run_that_is_cut_short_leaves_a_whole_trace(project, ending):
    project.write("site.yml", SITE)
    running = project.start("ansible-playbook", "site.yml", model="pool", env={"MYELIN_STALL_NOTICE": 0.5})
    running.wait_for("h2: wait")
    os.killpg(running.pid, ending)
    run = running.wait()
    (project.scratch / "go").touch()
    assert run.exit_code != 0
    assert [span["name"] for span in spans(run)][:2] == ['say "grüß"'] * 2


def test_spans_of_one_worker_never_overlap(tmp_path):
    program = """
import sys, time
from ansible_myelin._insight.trace import Trace
trace, started = Trace(sys.argv[1]), time.monotonic()
for task in ("first", "second"):
    trace.add_job(host="h1", task=task, lane="persistent", pid=7, track=7, started=started)
"""
    subprocess.run([sys.executable, "-c", program, tmp_path / "trace.json"], check=True)
    assert [span["name"] for span in spans(Record(tmp_path))] == ["first", "second"]
