"""What a fingerprint notices, and what Myelin does about one that it does not know."""

import ast
import importlib.util
import json
import shutil
from pathlib import Path

import pytest

from ansible_myelin._patching import fingerprints

SOURCE = """
class Box:
    def size(self, items, unit="m"):
        return f"{len(items):>{3}}" + unit
"""
PLAY = "- {hosts: all, gather_facts: false, tasks: [assert: {that: number > 0}, debug: {msg: '{{ number }}'}]}"


def fingerprint(source):
    return fingerprints.fingerprint(ast.parse(source), "Box.size")


def test_comments_layout_and_annotations_do_not_count():
    laid_out = '''
class Box:
    def size(
        self, items: list, unit: str = u'm'
    ) -> str:
        """How many."""
        # Padded.
        return (f"{len(items):>{3}}"
                + unit)
'''
    assert fingerprint(laid_out) == fingerprint(SOURCE)


@pytest.mark.parametrize(("old", "new"), [('"m"', '"km"'), ("3", "3.0"), ("len", "sum"), ("+", "%"), ("size", "area")])
def test_any_change_to_what_runs_counts(old, new):
    assert fingerprint(SOURCE.replace(old, new)) != fingerprint(SOURCE)


def test_this_python_finds_the_recorded_fingerprints_in_the_installed_releases():
    """One Python recorded them, and the suite runs on others."""
    checked = 0
    for package in filter(importlib.util.find_spec, ("ansible", "jinja2", "mitogen")):
        for module, known in fingerprints._known(package).items():
            tree = ast.parse(fingerprints.source_of(module))
            for path, read in known["functions"].items():
                assert fingerprints.fingerprint(tree, path) in read, f"{module}.{path}: run `make fingerprints`"
                checked += 1
    assert checked > 50


@pytest.fixture
def edited(make_project):
    """Call with a file of upstream's and an edit, for a project whose Python imports the edited copy."""

    def make(file, old, new):
        project = make_project(hosts=2)
        project.write("site.yml", PLAY)
        package, site = file.partition("/")[0], project.folder / "site"
        installed = Path(importlib.util.find_spec(package).origin).parent
        shutil.copytree(installed, site / package, ignore=shutil.ignore_patterns("galaxy_data"))
        text = (site / file).read_text()
        assert old in text
        (site / file).write_text(text.replace(old, new))
        project.env["PYTHONPATH"] = site
        return project

    return make


def patch_lines(project, name):
    listed = json.loads(project.run("myelin", "doctor", "--patches", "--json").expect(0).stdout)["patches"]
    return [line for line in listed if line["name"] == name and "it is for" not in str(line["off_because"])]


def test_a_new_comment_turns_nothing_off(edited):
    project = edited("ansible/vars/manager.py", "class VariableManager", "# Patched.\nclass VariableManager")
    report = project.playbook("site.yml", model="pool").expect(0).report
    assert (report["jobs"]["persistent"], report["optimisations_off"]) == (4, {})


def test_an_optimisation_is_off_when_what_it_skips_has_changed(edited):
    project = edited("ansible/vars/clean.py", "deprefixed = {}", "deprefixed = {'planted': 1}")
    project.write("site.yml", PLAY.replace("number > 0", "ansible_facts.planted == 1"))
    run = project.playbook("site.yml", model="pool", env={"MYELIN_SUMMARY": True}).expect(0)
    why = "ansible.vars.clean.namespace_facts has changed"
    assert (run.report["optimisations_off"], run.lanes(), run.warnings) == ({"facts": why}, {"persistent": 4}, [])
    assert f"Optimisations that are off: facts, because {why}." in run.stdout
    assert {line["off_because"] for line in patch_lines(project, "facts")} == {why}
    assert f"the optimisation facts is off, because {why}" in project.run("myelin", "doctor").expect(0).stdout


@pytest.mark.long_on_oldest
def test_the_transport_is_stocks_when_what_it_relies_on_has_changed(edited):
    pytest.importorskip("mitogen")
    project = edited("ansible/plugins/connection/ssh.py", "timeout = 2 + self", "timeout = 3 + self")
    env = {"MYELIN_TRANSPORT": "mitogen", "MYELIN_REQUIRED": False}
    run = project.run("ansible", "h1", "-m", "ping", model="pool", env=env).expect(0)
    assert (run.report["transport_fallbacks"], run.lanes()) == ({"unavailable": 1}, {"persistent": 1})
    assert "Connection._bare_run" in "".join(run.stderr.split())


def test_jobs_are_forked_when_what_kept_workers_rely_on_has_changed(edited):
    project = edited("ansible/executor/process/worker.py", "current_worker = self", "current_worker = self or None")
    project.write("site.yml", f"{PLAY}\n{PLAY}")
    run = project.playbook("site.yml", model="pool").expect(0)
    assert (run.report["fallbacks"], len(run.warnings)) == ({"upstream_changed": 8}, 1)
    assert "WorkerProcess._run" in "".join(run.stderr.split())
    assert all("WorkerProcess._run has changed" in line["off_because"] for line in patch_lines(project, "replica"))


def test_myelin_stands_down_for_mitogens_plays_when_its_router_has_changed(edited):
    pytest.importorskip("mitogen")
    project = edited(
        "mitogen/core.py", "def _async_route(self, msg, in_stream=None):", "def _async_route(self, msg, in_stream=()):"
    )
    run = project.playbook("site.yml", model="pool", mitogen=True)
    assert run.exit_code
    assert "Router._async_route" in "".join(run.stderr.split())
