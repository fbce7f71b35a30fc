"""Turning optimisations off."""

import pytest

PLAY = """
- hosts: all
  gather_facts: false
  tasks:
    - debug: {msg: "{{ number }}"}
    - debug: {msg: "{{ number }}"}
"""


def test_one_can_be_left_out(project, as_on_stock):
    project.write("site.yml", PLAY)
    _, hits = as_on_stock(project, env={"MYELIN_OPTIMISATIONS": "All, -templates"})
    assert (bool(hits["fields"]), hits["templates"]) == (True, 0)


@pytest.mark.parametrize("mitogen", [False, True])
def test_with_none_workers_are_still_kept(project, mitogen):
    project.write("site.yml", PLAY + "    - ping:")
    run = project.playbook("site.yml", model="pool", mitogen=mitogen, env={"MYELIN_OPTIMISATIONS": "none"}).expect(0)
    assert run.lanes() == {"persistent": 18}
    assert {"fields", "deferral", *["module_scans"] * mitogen} <= set(run.report["optimisations_off"])


def test_an_unknown_name_only_warns(project):
    project.write("site.yml", PLAY)
    run = project.playbook("site.yml", model="pool", env={"MYELIN_OPTIMISATIONS": "-template, -module_scans"}).expect(0)
    assert (len(run.warnings), run.report["optimisations_off"]) == (1, {})
    assert "Did you mean templates?" in " ".join(run.stderr.split())


def test_one_that_would_skip_another_tools_patch_is_off(project):
    project.write("site.yml", PLAY)
    project.write(
        "callback_plugins/counting.py",
        """
        import functools
        from ansible.config.manager import ConfigManager
        from ansible.plugins.callback import CallbackBase

        class CallbackModule(CallbackBase):
            CALLBACK_VERSION = 2.0
            CALLBACK_TYPE = "aggregate"

            def v2_playbook_on_start(self, playbook):
                original = ConfigManager._loop_entries
                ConfigManager._loop_entries = functools.wraps(original)(lambda *args: original(*args))
        """,
    )
    (why,) = (off := project.playbook("site.yml", model="pool").expect(0).report["optimisations_off"]).values()
    assert (list(off), why.endswith("has patched ansible.config.manager.ConfigManager._loop_entries")) == (
        ["options"],
        True,
    )
