import pytest

# What is done to upstream, whether Mitogen is used, and what Myelin then names.
CAUSES = {
    "new-ansible": ("import ansible.release; ansible.release.__version__ = '2.99.0'", False, "this is 2.99.0"),
    "ansible-seam": ("import ansible.plugins.strategy as s; del s.Debugger", False, "Debugger.cmdloop is missing"),
    "ansible-import": (
        "import ansible.plugins.strategy.linear, ansible.playbook.included_file as f; del f.IncludedFile",
        False,
        "IncludedFile",
    ),
    "new-mitogen": ("import mitogen; mitogen.__version__ = (0, 4, 0)", True, "this is 0.4.0"),
    "mitogen-seam": (
        "import mitogen.parent as p; f = p.RouteMonitor.notice_stream; "
        "p.RouteMonitor.notice_stream = lambda self, other: f(self, other)",
        True,
        "notice_stream has no parameter 'stream'",
    ),
}

TWO_PLAYS = """
    - &play
      hosts: all
      gather_facts: false
      tasks:
        - {name: one, debug: {msg: "{{ lookup('pipe', 'echo $PPID') }}"}}
        - {name: two, debug: {msg: "{{ lookup('pipe', 'echo $PPID') }}"}}
    - *play
"""


def run_with(project, cause, required, command=("ansible-playbook", "site.yml")):
    change, mitogen, _ = CAUSES[cause]
    project.write("site.yml", TWO_PLAYS)
    program = project.write(
        "changed.py",
        f"""
        import runpy, shutil, sys
        import ansible.cli
        {change}
        del sys.argv[0]
        runpy.run_path(shutil.which(sys.argv[0]), run_name="__main__")
        """,
    )
    return project.run("python", program, *command, model="pool", mitogen=mitogen, env={"MYELIN_REQUIRED": required})


@pytest.mark.parametrize("cause", CAUSES)
def test_ansible_runs_as_it_is_after_one_warning(project, cause):
    run = run_with(project, cause, required=False).expect(0)
    assert len([warning for warning in run.warnings if "Myelin" in warning]) == 1
    assert CAUSES[cause][2] in " ".join(run.stderr.split())
    workers = {event["result"]["msg"] for event in run.events if event["event"] == "runner_on_ok"}
    assert len(workers) == 4
    assert run.jobs == []


@pytest.mark.parametrize(
    ("cause", "command"),
    [
        ("new-ansible", ["ansible-playbook", "site.yml"]),
        ("new-ansible", ["ansible", "all", "-m", "debug"]),
        ("ansible-seam", ["myelin", "playbook", "site.yml"]),
        ("new-mitogen", ["ansible-playbook", "site.yml"]),
    ],
)
def test_required_stops_before_any_task(project, cause, command):
    run = run_with(project, cause, required=True, command=command)
    assert run.exit_code != 0
    message = " ".join(run.stderr.split())
    assert "Myelin is required, but cannot run" in message
    assert CAUSES[cause][2] in message
    assert "Traceback" not in run.output
    assert "h1" not in run.stdout
