"""A timeout ends what its job started, and nothing that another job started or uses."""

import json
import sys

from tests.reliability.tools import WAYS, across, assert_gone, at_gate, open_gate, play, using
from tests.support.leftovers import is_running, title

# Mitogen runs commands in its own interpreters.
WITHOUT_MITOGEN = [way for way in WAYS if "mitogen" not in way]
WAIT = "sh {{ playbook_dir }}/gate.sh {{ scratch }} "
RELAY = """
    import os, select, socket, sys

    server = socket.create_connection((sys.argv[1], int(sys.argv[2])))
    other = {0: server.fileno(), server.fileno(): 1}
    while data := os.read(source := select.select(list(other), [], [])[0][0], 65536):
        os.write(other[source], data)
"""


@across("pool-linear", among=WITHOUT_MITOGEN)
def test_what_an_earlier_job_goes_on_to_start_stays(make_project, leftovers, way):
    project = make_project(hosts=1)
    # Once the next job has begun, it starts a child and an orphan.
    project.write(
        "earlier.sh",
        """
        until [ -e $1/own_child.arrived ]; do sleep 0.02; done
        (sh -c "sh gate.sh $1 orphan \\$\\$" &)
        sh -c "sh gate.sh $1 child \\$\\$"
        """,
    )
    site = play(
        project,
        {"raw": "sh {{ playbook_dir }}/earlier.sh {{ scratch }} >/dev/null 2>&1 </dev/null &"},
        {"name": "slow", "raw": f"(sh -c '{WAIT} own_orphan $$' &); {WAIT} own_child $$", "timeout": 2},
        {"raw": WAIT + "last $$"},
        ignore_errors=True,
    )
    running = project.start("ansible-playbook", site, **using(way))
    try:
        pids = at_gate(project, running, 5)
        assert {name for name, pid in pids.items() if is_running(pid)} == {"child", "orphan", "last"}
    finally:
        open_gate(project)
    assert running.wait().expect(0).total("ignored") == 1


@across("pool-linear", among=WITHOUT_MITOGEN)
def test_the_proxy_of_a_shared_ssh_connection_stays(make_project, sshd, leftovers, way):
    project = make_project(hosts=1, sshd=sshd)
    starts = project.scratch / "starts"
    proxy = project.write("proxy", f"echo >> {starts}; exec {sys.executable} {project.write('relay.py', RELAY)} $1 $2")
    site = play(project, {"raw": "sleep 4", "timeout": 3}, {"raw": "true"}, ignore_errors=True)
    arguments = f"-o ControlMaster=auto -o ControlPersist=60s -o 'ProxyCommand=sh {proxy} %h %p'"
    run = project.playbook(site, "-e", json.dumps({"ansible_ssh_args": arguments}), **using(way)).expect(0)
    assert run.total("ignored") == 1
    assert starts.read_text() == "\n"
    kept = [process for process in leftovers.processes() if "[mux]" in title(process) or "relay.py" in title(process)]
    assert len(kept) == 2
    for process in kept:
        process.terminate()
    assert_gone(kept)
