import contextlib
import json
import re
import sqlite3

import pytest

from tests.ecosystem.manual import SWITCH

pytestmark = pytest.mark.long


def test_profile_tasks(project):
    enabled = {"ANSIBLE_CALLBACKS_ENABLED": f"{SWITCH}, ansible.posix.profile_tasks"}
    run = project.playbook("site.yml", model="pool", env=enabled).expect(0)
    assert sorted(re.findall(r"^(\w+) -+ \d+\.\d+s$", run.stdout, re.M)) == ["Count", "Reach"]
    assert run.lanes() == {"persistent": 6}


def test_json_on_stdout(project):
    def results(run):
        document = json.loads(run.expect(0).stdout)
        return [task["hosts"] for task in document["plays"][0]["tasks"]], document["stats"]

    project.env["ANSIBLE_STDOUT_CALLBACK"] = "ansible.posix.json"
    run = project.playbook("site.yml", model="pool")
    assert results(run) == results(project.playbook("site.yml"))
    assert run.lanes() == {"persistent": 6}


def test_ara(project):
    plugins = project.run("python", "-m", "ara.setup.callback_plugins").expect(0).stdout.strip()
    offline = {"ANSIBLE_CALLBACK_PLUGINS": plugins, "ARA_API_CLIENT": "offline", "ARA_BASE_DIR": project.scratch}
    run = project.playbook("site.yml", model="pool", env=offline).expect(0)
    with contextlib.closing(sqlite3.connect(project.scratch / "ansible.sqlite")) as database:
        assert database.execute("select status from playbooks").fetchall() == [("completed",)]
        assert database.execute("select status from results").fetchall() == [("ok",)] * 6
    assert run.lanes() == {"persistent": 6}
