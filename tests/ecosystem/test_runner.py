import json
import re
import shlex
import shutil

import pytest

from tests.ecosystem.manual import EXAMPLES, NO_SWITCH, SWITCH, example

pytestmark = pytest.mark.long

MORE_HOSTS = """
    parent:
      vars: {inherited: "{{ number * 2 }}", ranked: inventory, literal: !unsafe "{{ never }}"}
      children: {odd: {hosts: {h1: , h3: }}, even: {hosts: {h2: }}, empty: }
"""
WHOLE = """
    - {hosts: localhost, gather_facts: false, tasks: [assert: {that: "groups.empty == [] and 'odd' in groups"}]}
    - hosts: parent
      gather_facts: false
      tasks:
        - assert:
            that: [inherited | int == number * 2, secret == 'hidden', ranked == 'file', literal | length == 11]
"""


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


def recap_of(run):
    rows = re.findall(r"^(\S+) +: ok=(\d+).* unreachable=(\d+) +failed=(\d+)", run.stdout, re.M)
    return {host: tuple(map(int, counts)) for host, *counts in rows}


def test_python_interface(project, job):
    project.folder = job
    program = project.write("program.py", example("ansible-runner"))
    run = project.run("python", program, model="pool", env=NO_SWITCH).expect(0)
    assert "successful {'h1': 2, 'h2': 2, 'h3': 2}" in run.stdout
    assert run.lanes() == {"persistent": 6}


def test_slices_through_transmit_worker_process(project, job):
    reports = [project.scratch / f"report{number}.json" for number in (1, 2)]
    run = run_slices(project, *(f"MYELIN_REPORT={report} ansible-runner worker" for report in reports)).expect(0)
    assert recap_of(run) == dict.fromkeys(project.hosts, (2, 0, 0))
    assert [json.loads(report.read_text())["jobs"]["persistent"] for report in reports] == [4, 2]
    for name, hosts in (("slice1", ["h1", "h1", "h3", "h3"]), ("slice2", ["h2", "h2"])):
        events = [json.loads(path.read_text()) for path in project.folder.glob(f"results/{name}/**/job_events/*.json")]
        assert sorted(event["event_data"]["host"] for event in events if event["event"] == "runner_on_ok") == hosts


def test_a_slice_has_localhost_and_the_variables_of_the_whole(project, job):
    password = project.write("password", "open sesame")
    project.write("job/inventory/more.yml", MORE_HOSTS)
    secrets = project.write("job/inventory/group_vars/all.yml", "{secret: hidden, ranked: file}")
    project.run("ansible-vault", "encrypt", "--vault-password-file", password, secrets).expect(0)
    project.write("job/project/site.yml", WHOLE)
    worker = f"ANSIBLE_VAULT_PASSWORD_FILE={password} ansible-runner worker"
    run = run_slices(project, worker, worker).expect(0)
    assert recap_of(run) == {"h1": (1, 0, 0), "h2": (1, 0, 0), "h3": (1, 0, 0), "localhost": (2, 0, 0)}


def test_a_large_inventory_stays_off_the_command_line(project, job):
    # Linux takes 128 KiB in one argument.
    project.write("job/inventory/many", f"[many]\n{'long-name-' * 20}[0001:2000]\n")
    task = "assert: {that: groups.many | length == 1000}"
    project.write("job/project/site.yml", f"- {{hosts: h1, gather_facts: false, tasks: [{task}]}}")
    assert recap_of(run_slices(project, *["ansible-runner worker"] * 2).expect(0)) == {"h1": (1, 0, 0)}


def test_the_exit_code_and_the_recap_are_those_of_one_run(project, job):
    project.write("no_ssh", "#!/bin/sh\nexit 255\n").chmod(0o755)
    project.write("job/inventory/more", f"h2 ansible_connection=ssh ansible_ssh_executable={project.folder}/no_ssh\n")
    project.write("job/project/site.yml", "- {hosts: all, gather_facts: false, tasks: [ping: {}, fail: {}]}")
    whole = project.playbook("-i", "job/inventory", "job/project/site.yml").expect(4)
    run = run_slices(project, *["ansible-runner worker"] * 2).expect(4)
    assert recap_of(run) == recap_of(whole) == {"h1": (1, 0, 1), "h2": (0, 1, 0), "h3": (1, 0, 1)}


def test_a_lost_slice_fails_the_whole(project, job):
    run = run_slices(project, "ansible-runner worker", "false").expect(1)
    assert list(recap_of(run)) == ["h1", "h3"]
    assert "slice2 got no answer" in run.stderr


def test_the_switch_that_is_a_file_under_ansible_runner(project, job):
    (folder := job / "project/callback_plugins").mkdir()
    shutil.copy(EXAMPLES / "awx/myelin.py", folder)
    env = {"ANSIBLE_CALLBACKS_ENABLED": "junit", "JUNIT_OUTPUT_DIR": project.scratch}
    run = project.run("ansible-runner", "run", job, "-p", "site.yml", model="pool", env=env).expect(0)
    assert run.lanes() == {"persistent": 6}


def test_ansible_builder_accepts_the_execution_environment(project):
    project.copy(EXAMPLES / "awx")
    assert example("AWX") in (project.folder / "execution-environment.yml").read_text()
    project.write("wheels/any.whl", "")
    project.run("ansible-builder", "create").expect(0)
    assert (project.folder / "context/_build/wheels/any.whl").exists()
    assert (project.folder / "context/_build/callback/myelin.py").exists()
    (recipe,) = project.folder.glob("context/*file")
    assert f"ENV ANSIBLE_CALLBACKS_ENABLED={SWITCH}" in recipe.read_text()
