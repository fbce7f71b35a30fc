"""The switch that is a file, under a wrapper that sets ANSIBLE_CALLBACKS_ENABLED."""

import os

import pytest

from tests.structure.test_manual import examples
from tests.support.project import REPOSITORY

LINE = examples("docs/settings.md", "python")[0]
IN_IMAGE = "usr/share/ansible/plugins/callback"
# Stands in for the callback that AWX enables, which its execution environments are given.
COUNTER = """
    from ansible.plugins.callback import CallbackBase

    class CallbackModule(CallbackBase):
        CALLBACK_VERSION = 2.0
        CALLBACK_TYPE = "aggregate"
        CALLBACK_NEEDS_ENABLED = True

        def v2_playbook_on_stats(self, stats):
            self._display.display("counted")
"""


@pytest.fixture
def awx(project):
    """What `RunJob.build_env` in AWX's awx/main/tasks/jobs.py (commit 00e0ed45) sets, with the project as its root."""

    def paths(*names):
        return os.pathsep.join(str(project.folder / name) for name in names)

    project.write("runner/plugins_path/indirect_instance_count.py", COUNTER)
    return {
        "JOB_ID": 1,
        "INVENTORY_ID": 1,
        "MAX_EVENT_RES": 700000,
        "ANSIBLE_RETRY_FILES_ENABLED": False,
        "ANSIBLE_ROLES_PATH": paths("runner/requirements_roles", "usr/share/ansible/roles", "etc/ansible/roles"),
        "ANSIBLE_COLLECTIONS_PATH": paths("runner/requirements_collections", "usr/share/ansible/collections"),
        "ANSIBLE_CALLBACK_PLUGINS": paths("runner/plugins_path", "plugins/callback", IN_IMAGE),
        "ANSIBLE_CALLBACKS_ENABLED": "indirect_instance_count",
    }


def test_the_example_has_the_manuals_line_and_that_folder():
    assert (REPOSITORY / "examples/awx/myelin.py").read_text().startswith(LINE.strip())
    assert f"myelin.py /{IN_IMAGE}/\n" in (REPOSITORY / "examples/awx/execution-environment.yml").read_text()


@pytest.mark.parametrize(
    ("folder", "model", "lanes"),
    [
        (None, "pool", {}),
        (IN_IMAGE, "pool", {"persistent": 1}),
        ("callback_plugins", "threading", {"thread": 1}),
        ("callback_plugins", "forking", {"fork": 1}),
    ],
)
def test_in_a_job_of_awx(project, awx, folder, model, lanes):
    if folder:
        project.write(f"{folder}/myelin.py", LINE)
    run = project.playbook("site.yml", model=model, env=awx).expect(0)
    assert (run.lanes(), run.warnings, "counted" in run.stdout) == (lanes, [], True)


def test_an_ad_hoc_command_and_both_switches_at_once(project, awx):
    project.write(f"{IN_IMAGE}/myelin.py", LINE)
    awx["ANSIBLE_LOAD_CALLBACK_PLUGINS"] = None
    for callbacks in ("indirect_instance_count", "myelin.core.accelerate"):
        env = awx | {"ANSIBLE_CALLBACKS_ENABLED": callbacks}
        run = project.run("ansible", "all", "-m", "debug", model="pool", env=env).expect(0)
        assert (run.lanes(), run.warnings) == ({"persistent": 1}, [])


def test_an_error_still_stops_the_run(project, awx):
    project.write("callback_plugins/myelin.py", LINE)
    run = project.playbook("site.yml", model="threads", env=awx).expect(1)
    assert "Did you mean threading?" in " ".join(run.stderr.split())
    assert "it ran" not in run.stdout
