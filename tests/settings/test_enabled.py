"""`enabled = false` wins over every way of switching on."""

import json

import pytest

from ansible_myelin import _settings
from tests.structure.test_manual import examples

SWITCH = "myelin.core.accelerate"
NO_SWITCH = {"ANSIBLE_CALLBACKS_ENABLED": None}
# Runs in the job's worker, which has all that the controller had.
PROBE = """
    import json, sys
    from ansible.plugins.lookup import LookupBase

    class LookupModule(LookupBase):
        def run(self, terms, variables=None):
            patching = sys.modules.get("ansible_myelin._patching")
            seen = {
                "patches": [each.name for each in patching.register.installed] if patching else [],
                "native": "ansible_myelin/_native" in open("/proc/self/maps").read(),
                "imported": "ansible_myelin" in sys.modules,
            }
            with open(variables["scratch"] + "/seen.json", "w") as file:
                json.dump(seen, file)
            return []
"""
SITE = "- {hosts: all, gather_facts: false, tasks: [debug: {msg: \"{{ query('probe') }}\"}]}"


@pytest.fixture
def probed(project):
    project.write("lookup_plugins/probe.py", PROBE)
    project.write("site.yml", SITE)

    def run(*command, **how):
        done = project.run(*command, model="pool", **how).expect(0)
        return done, json.loads((project.scratch / "seen.json").read_text())

    return run


def test_the_probe_sees_myelin_when_it_is_on(probed):
    _, seen = probed("ansible-playbook", "site.yml")
    assert seen["native"]
    assert "strategy" in seen["patches"]


@pytest.mark.parametrize("way", ["setting", "file", "strategy"])
def test_nothing_is_loaded_in_spite_of_required_and_of_a_bad_setting(project, probed, way):
    env = {"MYELIN_ENABLED": 0, "MYELIN_PROCESS_MODEL": "wrong"} | ({} if way == "setting" else NO_SWITCH)
    if way == "file":
        project.write("callback_plugins/myelin.py", examples("docs/settings.md", "python")[0])
    elif way == "strategy":
        project.write("strategy_plugins/myelin_mitogen.py", examples("docs/python.md", "python")[1])
        env["ANSIBLE_STRATEGY"] = "myelin_mitogen"
    run, seen = probed("ansible-playbook", "site.yml", env=env, mitogen=way == "strategy")
    assert seen == {"patches": [], "native": False, "imported": True}
    assert "Myelin" not in run.output
    assert not (run.folder / "report.json").exists()


@pytest.mark.parametrize(
    ("command", "patches"), [(["playbook"], []), (["agent", "--once", "--state-dir", "state", "--"], ["agent"])]
)
def test_myelins_own_commands_run_stock(project, probed, command, patches):
    project.write("ansible.cfg", f"[defaults]\ncallbacks_enabled = {SWITCH}\n[Myelin]\nEnabled = No\n")
    run, seen = probed("myelin", *command, "site.yml")
    assert seen["patches"] == patches
    assert run.total("ok") == 1


@pytest.mark.parametrize(
    ("text", "variable", "expected"),
    [
        ("", "", True),
        ("[myelin]\nenabled = off", "", False),
        ("[myelin]\nenabled = off", "1", True),
        ("[myelin]\nenabled = true", "0", False),
        ("[myelin]\nenabled = off\nsummary = maybe", "", False),
        ("no section", "False", False),
    ],
)
def test_reading(read, tmp_path, monkeypatch, text, variable, expected):
    (path := tmp_path / "own.cfg").write_text(text)
    if variable:
        monkeypatch.setenv("MYELIN_ENABLED", variable)
    assert _settings.is_enabled(str(path)) is expected
