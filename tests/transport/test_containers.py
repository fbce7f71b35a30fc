"""Real containers, by the connection plugins of the `ansible` package. `make test-containers` fetches all that."""

import json
import os
import shutil
import tempfile
import time
from pathlib import Path

import pytest

from tests.differential.harness import compare_with
from tests.support.leftovers import title
from tests.support.project import MODELS, REPOSITORY
from tests.transport.comparing import transport_problems
from tests.transport.engines import NAME, Engine
from tests.transport.machine import SYSTEM_PYTHON

pytestmark = [pytest.mark.long, pytest.mark.timeout(600)]
COLLECTIONS = REPOSITORY / "build" / "collections"


@pytest.fixture(params=["docker", "podman"])
def engine(request, leftovers):
    assert os.geteuid() == 0 and shutil.which(request.param) and COLLECTIONS.is_dir(), "run `make test-containers`"
    # Podman keeps one for five minutes after each command, in case that is asked about.
    leftovers.allow("conmon")
    # Short enough for a socket.
    with Engine(request.param, Path(tempfile.mkdtemp(dir=leftovers.temp))).running() as running:
        yield running


@pytest.fixture
def project(scenario, engine):
    project = scenario()
    host = {"ansible_connection": engine.plugin, "ansible_host": NAME, "ansible_python_interpreter": SYSTEM_PYTHON}
    project.write("inventory.json", json.dumps({"all": {"hosts": {"h1": host | {"engine": engine.name}}}}))
    project.env |= {"PATH": engine.path, "ANSIBLE_COLLECTIONS_PATH": COLLECTIONS, "ANSIBLE_REMOTE_TEMP": "~/.remote"}
    return project


def agree_in(engine, project, *args, **options):
    def launch(**how):
        with engine.container():
            run = project.playbook(*args, timeout=300, **how)
            assert engine.pythons() == ""
            return run

    return compare_with(project, launch, lanes=transport_problems, **options)


def one_play(project, *tasks):
    return project.write("site.yml", json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))


@pytest.mark.parametrize(("pipelining", "models"), [(True, MODELS), (False, MODELS[:1])])
def test_tasks_in_a_container_that_is_restarted_paused_and_stopped(engine, project, pipelining, models):
    stock = agree_in(engine, project, "containers.yml", models=models, env={"ANSIBLE_PIPELINING": pipelining}).stock
    shown = {"By su [cannot_become]": "ann", "In the new group [session]": "ann extra", "After the start": "root"}
    assert {task: stock.results(task)["h1"]["stdout"] for task in shown} == shown
    assert stock.total("ignored") == 3


@pytest.mark.parametrize("engine", ["podman"], indirect=True)
def test_options_that_change_each_command_are_left_to_stock(engine, project):
    options = [{"ansible_podman_timeout": 60}, {"ansible_podman_privilege_escalation": "su"}]
    tasks = [{"name": "Ask [connection]", "command": "id -un", "vars": each} for each in options]
    agree_in(engine, project, one_play(project, *tasks), models=("pool",))


def test_a_working_directory_follows_its_link(engine, project):
    there = {"ansible_docker_working_dir": "/current", "ansible_podman_working_directory": "/current"}
    tasks = [
        {"shell": "mkdir /old /new; ln -s /old /current"},
        {"name": "Before [connection]", "command": "pwd", "vars": there},
        {"shell": "ln -sfn /new /current"},
        {"name": "After [connection]", "command": "pwd", "vars": there},
    ]
    stock = agree_in(engine, project, one_play(project, *tasks), models=("pool",)).stock
    assert stock.results("After [connection]")["h1"]["stdout"] == "/new"


@pytest.mark.parametrize("engine", ["docker"], indirect=True)
def test_extra_env_is_on_no_lasting_command_line(engine, project):
    tasks = [
        {"name": "Secret [connection]", "ping": {}, "vars": {"ansible_docker_extra_env": {"TOKEN": "made-up"}}},
        {"shell": "! pgrep -f 'TOKEN=made-u[p]'", "delegate_to": "localhost"},
    ]
    agree_in(engine, project, one_play(project, *tasks), models=("pool",))


@pytest.mark.parametrize("engine", ["docker"], indirect=True)
def test_a_refused_option_and_a_paused_container_have_stocks_errors(engine, project):
    failing = {"ping": {}, "ignore_unreachable": True}
    tasks = [
        failing | {"name": "Refused [connection]", "vars": {"ansible_docker_extra_env": {"NUMBER": 1}}},
        *({"name": "Copy [file]", "copy": {"content": text, "dest": "/tmp/file"}} for text in ("one", "two")),
        {"command": f"docker pause {NAME}", "delegate_to": "localhost"},
        {"name": "Paused [not_reached]", "copy": {"content": "three", "dest": "/tmp/file"}, "ignore_unreachable": True},
        {"command": f"docker unpause {NAME}", "delegate_to": "localhost"},
    ]
    stock = agree_in(engine, project, one_play(project, *tasks), models=("pool",)).stock
    assert "Failed to create temporary directory" in stock.results("Paused [not_reached]")["h1"]["msg"]


def test_tasks_follow_a_name_to_another_container(engine, project):
    swap = f"{engine.name} rename {NAME} old && {engine.name} rename new {NAME}"
    tasks = [{"ping": {}}, {"shell": swap, "delegate_to": "localhost"}, {"name": "Which", "command": "uname -n"}]
    back = f"{engine.name} rename {NAME} new && {engine.name} rename old {NAME}"
    site = one_play(project, *tasks, {"shell": back, "delegate_to": "localhost"})
    with engine.container("new"):
        stock = agree_in(engine, project, site, models=("pool",)).stock
    assert stock.results("Which")["h1"]["stdout"] == "new"


def test_a_run_that_ends_with_a_paused_container_leaves_no_command(engine, project, leftovers):
    site = one_play(project, {"ping": {}}, {"command": f"{engine.name} pause {NAME}", "delegate_to": "localhost"})
    with engine.container():
        run = project.playbook(site, model="pool").expect(0)
        assert run.report["transports"]["mitogen"] == 2
        assert "pending work" not in run.stderr
        assert not [each for each in map(title, leftovers.processes()) if " exec -i " in each]
        engine.must("unpause", NAME)
        assert engine.pythons() == ""


def test_a_killed_controller_leaves_no_python_in_the_container(engine, project):
    wait = {"shell": f"touch {project.scratch}/idle; sleep 60", "delegate_to": "localhost"}
    site = one_play(project, {"ping": {}}, wait)
    with engine.container():
        running = project.start("ansible-playbook", site, model="pool")
        while not (project.scratch / "idle").exists():
            assert running.process.poll() is None
            time.sleep(0.05)
        assert "python" in engine.must("exec", NAME, "pgrep", "--list-full", "python")
        running.process.kill()
        running.wait(30)
        assert engine.pythons() == ""
