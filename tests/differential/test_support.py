"""The scratch project and the search for leftovers, on which the other tests rely."""

import os
import subprocess
import threading

import pytest

from tests.support import leftovers as leftovers_module
from tests.support.leftovers import Leftovers, is_running


@pytest.mark.parametrize("mitogen", [False, True], ids=["ssh", "mitogen"])
def test_a_run_reports_its_results(make_project, sshd, mitogen):
    project = make_project(hosts=2, sshd=sshd)
    project.write(
        "site.yml",
        """
        - hosts: all
          gather_facts: false
          tasks:
            - {name: echo, command: "echo {{ number }}", failed_when: number == 2}
        """,
    )
    run = project.playbook("site.yml", mitogen=mitogen).expect(2)
    assert {host: result["stdout"] for host, result in run.results("echo").items()} == {"h1": "1", "h2": "2"}
    assert (run.total("ok"), run.total("failures")) == (1, 1)


def test_every_kind_of_leftover_is_found(tmp_path, monkeypatch):
    monkeypatch.setattr(leftovers_module, "GRACE_SECONDS", 0.3)
    watch = Leftovers(tmp_path)
    watch.adopt_orphans()
    orphan = int(subprocess.check_output("env -i sleep 60 >/dev/null & echo $!", shell=True))
    descriptor = os.open(os.devnull, os.O_RDONLY)
    (tmp_path / "myelin-1").mkdir()
    done = threading.Event()
    threading.Thread(target=done.wait).start()

    problems = watch.sweep()
    done.set()
    os.close(descriptor)

    assert problems == [
        f"process {orphan}: sleep 60",
        f"descriptor {descriptor}",
        "1 more thread(s)",
        f"file {tmp_path}/myelin-1",
    ]
    assert not is_running(orphan)
