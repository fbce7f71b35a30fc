"""The summary and the report."""

import json
import re

import pytest

from tests.support.project import REPOSITORY

PAGE = REPOSITORY / "docs/settings.md"
SITE = """
    - hosts: all
      gather_facts: false
      tasks:
        - {name: plain, debug: {msg: hello}}
        - {name: own, debug: {msg: "{{ 'hello' | shout }}"}}
"""
FILTER = """
    heard = []

    class FilterModule:
        def filters(self):
            return {"shout": lambda text: heard.append(text) or text.upper()}
"""


def example(language, page=PAGE):
    return re.search(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)[1]


def without_figures(text):
    return re.sub(r"(?<=lane: )[^.]*|(?<=replaced: )[^.]*|\d+(\.\d+)*|(?<=Costliest task: )\w+", "_", text).strip()


@pytest.fixture
def project(project):
    project.write("site.yml", SITE)
    project.write("filter_plugins/loud.py", FILTER)
    project.env["ANSIBLE_FORKS"] = 1
    return project


def test_output_is_stocks_unless_a_summary_is_asked_for(project):
    stock = project.playbook("site.yml").expect(0)
    run = project.playbook("site.yml", model="pool", env={"MYELIN_STALL_NOTICE": 600}).expect(0)
    assert run.lanes("plain") == {"persistent": 2}
    assert (run.stdout, run.stderr) == (stock.stdout, stock.stderr)


def test_the_summary_gives_a_line_that_works(project):
    project.write("ansible.cfg", "")
    run = project.playbook("site.yml", model="pool", env={"MYELIN_SUMMARY": "yes"}).expect(0)
    summary = run.stdout[run.stdout.index("Myelin", run.stdout.index("PLAY RECAP")) :]
    assert without_figures(summary) == without_figures(example("text"))
    assert list(run.report) == list(json.loads(example("json", PAGE.with_name("report.md"))))
    assert run.report["format_version"] == 1
    assert {lane: count for lane, count in run.report["jobs"].items() if count} == run.lanes()
    assert run.report["workers_started"] == len({job.pid for job in run.jobs})
    assert run.report["unvetted_plugins"] == {"shout": 2}
    assert min(run.report["cpu_seconds"].values()) > 0

    project.write("ansible.cfg", f"[myelin]\n{summary.strip().splitlines()[-1].strip()}\n")
    trusting = project.playbook("site.yml", model="pool", env={"MYELIN_SUMMARY": "yes"}).expect(0)
    assert "Jobs by lane: 4 persistent. Workers started: 1." in trusting.stdout
    assert "trusted_plugins" not in trusting.stdout


@pytest.mark.parametrize(("name", "path"), [("report", "missing/r.json"), ("trace", "filter_plugins")])
def test_an_unwritable_path_is_reported_before_the_first_task(project, name, path):
    run = project.playbook("site.yml", model="pool", env={f"MYELIN_{name.upper()}": path})
    assert run.exit_code != 0
    assert f"cannot write its {name} to {project.folder / path}" in " ".join(run.stderr.split())
    assert "TASK [" not in run.stdout
    assert "Traceback" not in run.output
