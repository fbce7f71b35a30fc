"""When it cannot compare, it says why and exits with 2."""

import os
import signal

import pytest

from tests.support.run import wait_until

LONG = pytest.mark.long


@pytest.mark.parametrize(
    ("task", "arguments", "env", "cause"),
    [
        ("debug: {}", ["--tags", "nothing"], {}, "No task ran"),
        ("debug: {}", [], {"MYELIN_ENABLED": "no"}, "MYELIN_ENABLED=0"),
        ("debug: {}", [], {"MYELIN_PROCESS_MODEL": "poll"}, "Did you mean pool?"),
        pytest.param("debug: {}", ["other.yml"], {}, "other.yml could not be found", marks=LONG),
        pytest.param("debug: {}", ["--no-such"], {}, "unrecognized arguments: --no-such", marks=LONG),
        pytest.param("debug: {}", ["--syntax-check"], {}, "No task ran", marks=LONG),
        pytest.param("debug: {}", ["--reset", "exit 7"], {}, "--reset ended with status 7", marks=LONG),
        pytest.param("debug: {}", [], {"MYELIN_TRACE": "/dev/null/trace"}, "cannot write its trace", marks=LONG),
        pytest.param("debug: [", [], {}, "site.yml", marks=LONG),
        pytest.param("command: id", [], {}, "--apply runs them", marks=LONG),
        pytest.param("no_such_module: {}", [], {}, "no_such_module", marks=LONG),
    ],
)
def test_causes(project, task, arguments, env, cause):
    project.tasks(task)
    outcome = project.compare(*arguments, env=env, expect=2)
    assert outcome["verdict"] == "not_compared"
    assert cause in outcome["error"]


@pytest.mark.parametrize("arguments", [[], ["--json"], ["--apply", "-C", "site.yml"]])
def test_mistakes_in_its_own_arguments(project, arguments):
    (line,) = project.run("myelin", "compare", *arguments).expect(2).stderr.splitlines()
    assert "myelin compare --help" in line


@LONG
def test_a_control_that_breaks_off_proves_nothing(project):
    project.tasks("""fail: {}, when: "'broken' is exists\"""", 'debug: {msg: "{{ 0 | side }}"}')
    outcome = project.compare("--reset", "if test -e once; then touch broken; fi; touch once", expect=2)
    assert "no control" in outcome["error"]


@LONG
@pytest.mark.parametrize(
    ("send", "number", "status"),
    [(os.killpg, signal.SIGINT, 2), (os.kill, signal.SIGTERM, 2), (os.kill, signal.SIGKILL, -9)],
)
def test_the_run_ends_with_the_command(project, leftovers, send, number, status):
    project.tasks(*['debug: {msg: "{{ 0 | side }}"}', "pause: {seconds: 1}"] * 60)
    running = project.start("myelin", "compare", "site.yml")
    wait_until((project.folder / "sides").exists, "the first task")
    send(running.pid, number)
    running.wait(30).expect(status)
    if status < 0:
        wait_until(lambda: not leftovers.processes(), "Ansible to notice", timeout=20)
