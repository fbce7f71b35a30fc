"""In a real run, frames take the native router and repeated service calls never reach the mux's Python."""

import sys

import pytest

PROBE = """
    import ansible_mitogen.process
    from ansible.plugins.action import ActionBase

    class ActionModule(ActionBase):
        def run(self, tmp=None, task_vars=None):
            mux = ansible_mitogen.process.get_worker_model().get_binding("h1").get_service_context()
            return {"forwarded": mux.call_service("ansible_mitogen.services.ContextService", "frames_forwarded")}
"""
# The mux is forked from the controller, so it inherits this.
COUNTER = """
    import functools, os
    import ansible_mitogen.services, mitogen.service
    from ansible.plugins.callback import CallbackBase

    def count(service, name):
        original = getattr(service, name)

        @functools.wraps(original)
        def counted(*args, **kwargs):
            with open(os.environ["CALLS_FILE"], "a") as file:
                file.write(name + "\\n")
            return original(*args, **kwargs)

        setattr(service, name, counted)

    count(ansible_mitogen.services.ContextService, "get")
    count(ansible_mitogen.services.ModuleDepService, "scan")
    count(mitogen.service.PushFileService, "propagate_paths_and_modules")

    class CallbackModule(CallbackBase):
        CALLBACK_VERSION = 2.0
        CALLBACK_TYPE = "aggregate"
"""


@pytest.mark.parametrize("model", ["pool", "forking", "threading"])
def test_each_answer_is_fetched_once_until_the_connection_is_reset(make_project, sshd, tmp_path, model):
    project = make_project(hosts=1, sshd=sshd)
    project.write("action_plugins/probe.py", PROBE)
    project.write("callback_plugins/counter.py", COUNTER)
    project.write(
        "site.yml",
        """
        - hosts: all
          gather_facts: false
          tasks: [ping: {}, ping: {}, ping: {}, meta: reset_connection, ping: {}, ping: {}, {name: Probe, probe: {}}]
        """,
    )
    run = project.playbook("site.yml", model=model, mitogen=True, env={"CALLS_FILE": tmp_path / "calls"}).expect(0)
    calls = (tmp_path / "calls").read_text().split()
    assert calls == ["get", "scan", "propagate_paths_and_modules", "get", "propagate_paths_and_modules"]
    assert run.results("Probe")["h1"]["forwarded"] >= 5


def test_a_scan_compiles_a_shared_file_once_until_its_text_changes(project):
    pytest.importorskip("ansible_mitogen")
    project.write("library/first.py", "import ansible.module_utils.shared")
    project.write("library/second.py", "from ansible.module_utils import shared")
    project.write("module_utils/shared.py", "")
    project.write("module_utils/late.py", "")
    project.write(
        "scan.py",
        """
        import pathlib, sys
        import ansible_mitogen.module_finder as finder
        from ansible_myelin._mitogen.mux import module_scans

        compiled = []
        sys.addaudithook(lambda event, args: event == "compile" and compiled.append(args[1]))

        def scan(name):
            found = finder.scan(name, f"library/{name}.py", ["module_utils"])
            print(*(each[0].rpartition(".")[2] for each in found), compiled.count("ansible.module_utils.shared"))

        module_scans.ModuleScans().install()
        scan("first")
        scan("second")
        pathlib.Path("module_utils/shared.py").write_text("import ansible.module_utils.late")
        scan("second")
        """,
    )
    assert project.run(sys.executable, "scan.py").expect(0).stdout.splitlines() == [
        "shared 1",
        "shared 1",
        "late shared 2",
    ]
