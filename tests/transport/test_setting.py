"""Asking for Mitogen's transport, and what is said when it cannot be had."""

import pytest

PING = ("ansible", "all", "-m", "ping")


@pytest.fixture
def without_mitogen(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['mitogen'] = None")
    return {"PYTHONPATH": tmp_path}


def test_an_ad_hoc_command_and_its_summary(scenario):
    run = scenario(hosts=2).run(*PING, model="threading", env={"MYELIN_SUMMARY": 1}).expect(0)
    assert "Jobs by transport: 2 mitogen, 0 stock." in run.stdout
    assert not run.warnings


def test_without_mitogen_there_is_one_warning(scenario, without_mitogen):
    env = without_mitogen | {"MYELIN_REQUIRED": 0, "MYELIN_SUMMARY": 1}
    run = scenario(hosts=2).run(*PING, model="pool", env=env).expect(0)
    assert len(run.warnings) == 1
    assert "pip install" in " ".join(run.stderr.split())
    assert "fell back to stock's transport: Mitogen is missing or untested (2)" in run.stdout


@pytest.mark.parametrize(
    "asking", [("-e", "unused=1"), ("-e", "myelin_transport=mitogen")], ids=["setting", "variable"]
)
def test_without_mitogen_required_is_an_error(scenario, without_mitogen, asking):
    env = without_mitogen | ({"MYELIN_TRANSPORT": None} if "myelin" in asking[1] else {})
    run = scenario().run(*PING, *asking, model="pool", env=env).expect(1)
    assert "pip install" in " ".join(run.stderr.split())


def test_a_wrong_value_of_the_variable_fails_the_task(scenario):
    run = scenario().run(*PING, "-e", "myelin_transport=mitogn", model="pool").expect(2)
    assert "Did you mean mitogen?" in run.output


@pytest.mark.long
def test_mitogens_strategy_is_left_alone(scenario):
    run = scenario().run(*PING, model="pool", mitogen=True).expect(0)
    assert run.report["transports"] == {"mitogen": 0, "stock": 0}


def test_an_ad_hoc_command_gets_the_projects_own_ssh_plugin(scenario):
    project = scenario()
    project.write(
        "own/ssh.py",
        """
        from ansible.plugins.connection.local import DOCUMENTATION, Connection as Local

        class Connection(Local):
            def exec_command(self, *args, **kwargs):
                return 0, b"from the project", b""
        """,
    )
    env = {"ANSIBLE_CONNECTION_PLUGINS": project.folder / "own", "MYELIN_REQUIRED": 0}
    run = project.run(
        "ansible", "all", "-m", "raw", "-a", "true", "-eansible_connection=ssh", model="pool", env=env
    ).expect(0)
    assert "from the project" in run.stdout
    assert "own/ssh.py" in "".join(run.stderr.split())
