"""Each part of the audit names a fault that is planted for it, and none speaks of a playbook that runs as in stock."""

import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
PLAY = "- {hosts: all, gather_facts: false, ignore_errors: true, tasks: [%s]}"
SECRET = "hunter two"
LEAKING_FILTER = """
    import jinja2.defaults

    SEEN = {"values": []}

    class Once:
        __slots__ = ("first",)

    ONCE = Once()

    def leak(value):
        SEEN["values"].append(value)
        ONCE.first = getattr(ONCE, "first", value)
        jinja2.defaults.DEFAULT_POLICIES["truncate.leeway"] = value
        return 1

    class FilterModule:
        def filters(self):
            return {"leak": leak}
"""


@pytest.fixture
def project(make_project):
    return make_project(hosts=2, forks=1)


def audit(project, tasks=None, planted="", model="pool", **how):
    """The findings, which must have failed the run, and must hold no value."""
    log = project.scratch / "findings"
    if tasks:
        project.write("site.yml", PLAY % tasks)
    if planted:
        project.write("callback_plugins/plant.py", (HERE / "plant.py").read_text())
    env = {"_MYELIN_AUDIT": 1, "_MYELIN_AUDIT_LOG": log, "PLANTED": planted}
    run = project.playbook("site.yml", model=model, env=env | {"MYELIN_TRUSTED_PLUGINS": "recorder,plant,leak"}, **how)
    found = log.read_text() if log.exists() else ""
    run.expect(1 if found else 0)
    assert all(f"[AUDIT] {line}" in run.stderr for line in found.splitlines())
    assert SECRET not in found
    assert run.lanes()["persistent"] + run.lanes()["thread"] + run.lanes()["retire"]
    return found


@pytest.mark.parametrize(("model", "mitogen"), [("pool", True), ("pool", False), ("threading", False)])
@pytest.mark.long
def test_a_clean_playbook_has_no_finding(project, model, mitogen):
    project.copy(HERE / "clean")
    assert audit(project, model=model, mitogen=mitogen) == ""


def test_its_forks_inherit_no_lock_from_a_callbacks_thread(project):
    project.write(
        "callback_plugins/talker.py",
        """
        import os, threading, time
        from ansible.plugins.callback import CallbackBase
        from ansible.utils.display import Display

        def talk(is_over):
            while not is_over.is_set():
                with Display()._lock:
                    time.sleep(0.02)
                time.sleep(0.001)

        def take_lock():
            with Display()._lock:
                pass

        class CallbackModule(CallbackBase):
            CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "aggregate", "talker"

            def v2_playbook_on_start(self, playbook):
                is_over = threading.Event()
                talker = threading.Thread(target=talk, args=(is_over,), daemon=True)
                self.end = lambda: (is_over.set(), talker.join())
                talker.start()
                os.register_at_fork(after_in_child=take_lock)

            def v2_playbook_on_stats(self, stats):
                self.end()
        """,
    )
    assert audit(project, "debug: {}") == ""


def test_it_is_not_imported_unless_asked_for(project):
    check = "import sys\nassert not [name for name in sys.modules if 'myelin' in name and 'audit' in name]\n"
    project.write("filter_plugins/leak.py", check + "class FilterModule:\n    filters = lambda self: {'leak': str}")
    project.write("site.yml", "- {hosts: all, gather_facts: false, tasks: [debug: {msg: '{{ number | leak }}'}]}")
    project.playbook("site.yml", model="pool", env={"_MYELIN_AUDIT": None}).expect(0)


def test_what_a_job_is_given(project):
    tasks = f"set_fact: {{lost: {SECRET}}}, {{debug: {{}}, vars: {{first: 1, second: 2}}}}"
    found = audit(project, tasks, "lost_facts")
    assert "before a job: variables['lost'] is missing" in found
    assert "before a job: _nonpersistent_fact_cache['h2'] is missing" in found


def test_a_task_that_differs(project):
    found = audit(project, "{debug: {}, vars: {first: one, second: 2}}", "altered_task")
    assert "before a job: variables['second'] is of type float" in found
    assert "before a job: task._vars" in found


@pytest.mark.parametrize("model", ["pool", pytest.param("threading", marks=pytest.mark.long)])
def test_what_a_job_leaves(project, model):
    project.write("filter_plugins/leak.py", LEAKING_FILTER)
    found = audit(project, f"{{debug: {{msg: '{{{{ word | leak }}}}'}}, vars: {{word: {SECRET}}}}}", model=model)
    assert ".SEEN['values'] gained items" in found
    assert ".ONCE.first was set" in found
    assert "DEFAULT_POLICIES was changed" in found


def test_an_outdated_look_up(project):
    project.write("lookup_plugins/README", "")
    look = "debug: {msg: \"{{ lookup('env', 'NOTHING') }}\"}"
    tasks = f"{look}, copy: {{content: '', dest: lookup_plugins/late.py}}, {look}"
    found = audit(project, tasks, "workers_never_replaced")
    assert "look-up: lookup_loader._searched_paths" in found
    assert "lookup_plugins/late.py" in found


def test_work_ahead_and_wrong_hits(project):
    found = audit(project, "debug: {}", "eager_work wrong_hits")
    assert "work ahead: variable_manager._inventory._inventory.localhost was set" in found
    assert "work ahead: open for writing in" in found
    assert "work ahead: ansible_myelin.planted.warm swallowed ValueError" in found
    assert "cache hit: number['port'] is of type int, not bool" in found
    assert "cache hit: order is in another order" in found
    assert "cache hit: code.co_consts" in found
    assert "cache hit: quiet skipped a warning" in found
    assert "cache hit: lenient skipped ValueError" in found
    assert "cache hit: right" not in found


def test_a_crash_and_a_job_that_starts_twice(project):
    found = audit(project, "debug: {}", "failing_clean_up hidden_mistake late_hand_back", model="threading")
    assert "crash: a job or its clean-up raised an exception" in found
    assert ("crash: Myelin raised TypeError from" in found) == hasattr(sys, "monitoring")
    assert "handed back: a job starts again after open for writing" in found
