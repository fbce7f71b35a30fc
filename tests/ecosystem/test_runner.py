import json
import shlex
import shutil

import pytest

from tests.ecosystem.manual import EXAMPLES, NO_SWITCH, SWITCH, example

pytestmark = pytest.mark.long


@pytest.fixture
def job(project):
    """An input folder for ansible-runner."""
    folder = project.folder / "job"
    for name, part in (("site.yml", "project"), ("inventory.json", "inventory")):
        (folder / part).mkdir(parents=True)
        shutil.move(project.folder / name, folder / part)
    project.env |= {"ANSIBLE_CONFIG": None, "ANSIBLE_INVENTORY": None}
    return folder


def run_slices(project, *workers):
    project.write("job/project/ansible.cfg", f"[defaults]\ncallbacks_enabled = {SWITCH}\n[myelin]\nrequired = yes\n")
    _, script, *arguments = shlex.split(example("Several machines"))[:-2]
    return project.run("python", EXAMPLES / "slices" / script, *arguments, *workers)


def test_python_interface(project, job):
    project.folder = job
    program = project.write("program.py", example("ansible-runner"))
    run = project.run("python", program, model="pool", env=NO_SWITCH).expect(0)
    assert "successful {'h1': 2, 'h2': 2, 'h3': 2}" in run.stdout
    assert run.lanes() == {"persistent": 6}


def test_slices_through_transmit_worker_process(project, job):
    reports = [project.scratch / f"report{number}.json" for number in (1, 2)]
    run = run_slices(project, *(f"MYELIN_REPORT={report} ansible-runner worker" for report in reports)).expect(0)
    assert run.stdout.splitlines() == ["results/slice1: successful", "results/slice2: successful"]
    assert [json.loads(report.read_text())["jobs"]["persistent"] for report in reports] == [4, 2]
    for name, hosts in (("slice1", ["h1", "h1", "h3", "h3"]), ("slice2", ["h2", "h2"])):
        events = [json.loads(path.read_text()) for path in project.folder.glob(f"results/{name}/**/job_events/*.json")]
        assert sorted(event["event_data"]["host"] for event in events if event["event"] == "runner_on_ok") == hosts


def test_a_failed_or_lost_slice_fails_the_whole(project, job):
    project.write("job/project/site.yml", "- {hosts: all, gather_facts: false, tasks: [fail: {}]}")
    run = run_slices(project, "ansible-runner worker", "false").expect(1)
    first, second = run.stdout.splitlines()
    assert first == "results/slice1: failed"
    assert "successful" not in second


def test_ansible_builder_accepts_the_execution_environment(project):
    project.copy(EXAMPLES / "awx")
    assert example("AWX") in (project.folder / "execution-environment.yml").read_text()
    project.write("wheels/any.whl", "")
    project.run("ansible-builder", "create").expect(0)
    assert (project.folder / "context/_build/wheels/any.whl").exists()
    (recipe,) = project.folder.glob("context/*file")
    assert f"ENV ANSIBLE_CALLBACKS_ENABLED={SWITCH}" in recipe.read_text()
