"""No job leaves the kept workers, and no tool's patch is bypassed, in silence."""

import json

import pytest

PLAY = "- {hosts: all, gather_facts: false, tasks: [debug: {}, debug: {msg: '{{ number }}'}]}"
CALLBACK = """
import functools, os
from ansible.executor.process.worker import WorkerProcess
from ansible.plugins import strategy
from ansible.plugins.callback import CallbackBase

def noting(original):
    @functools.wraps(original)
    def wrapper(*args, **kwargs):
        with open(os.environ["PATCH_LOG"], "a") as log:
            log.write("called\\n")
        return original(*args, **kwargs)
    return wrapper

%s

class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
"""


def run_patched(make_project, patch, **how):
    project = make_project(hosts=2)
    project.write("site.yml", PLAY)
    project.write("callback_plugins/patcher.py", CALLBACK % patch)
    log = project.scratch / "log"
    run = project.playbook("site.yml", model="pool", env={"PATCH_LOG": log, "MYELIN_REQUIRED": False}, **how)
    assert log.read_text().split() == ["called"] * 4
    return run.expect(0)


@pytest.mark.parametrize("mitogen", [False, True])
def test_a_wrapper_in_the_worker_is_honoured_and_counted(make_project, mitogen):
    run = run_patched(make_project, "WorkerProcess.run = noting(WorkerProcess.run)", mitogen=mitogen)
    assert run.report["fallbacks"] == {"wrapped_worker": 4}


@pytest.mark.parametrize(
    ("patch", "named"),
    [
        ("WorkerProcess.start = noting(WorkerProcess.start)", "patched WorkerProcess.start"),
        ("strategy.WorkerProcess = noting(WorkerProcess)", "replaced Ansible's WorkerProcess"),
    ],
)
def test_myelin_stands_down_for_a_patch_that_it_cannot_honour(make_project, patch, named):
    run = run_patched(make_project, patch)
    assert named in " ".join(run.stderr.split())
    assert not run.jobs


def test_a_value_of_an_unlisted_class_is_inherited_and_never_pickled(make_project):
    project = make_project(hosts=2)
    project.write("site.yml", PLAY)
    project.write(
        "callback_plugins/odd.py",
        """
        from ansible.plugins.callback import CallbackBase

        class Odd(str):
            def __reduce__(self):
                return str, ("another value",)

        class CallbackModule(CallbackBase):
            CALLBACK_VERSION = 2.0
            CALLBACK_TYPE = "aggregate"

            def v2_playbook_on_task_start(self, task, is_conditional):
                if "msg" in task.args:
                    task.vars["odd"] = [Odd("value")]
        """,
    )
    report = project.playbook("site.yml", model="pool").expect(0).report
    assert report["fallbacks"] == {"variables_touched": 1, "unpicklable": 1}


def test_large_results_replace_the_workers_and_are_not_copied_into_each(make_project):
    project = make_project(hosts=2)
    project.write(
        "site.yml",
        """
        - hosts: all
          gather_facts: false
          tasks:
            - set_fact: {large: "{{ inventory_hostname * 1000000 }}"}
            - assert: {that: "hostvars.h2.large | length == 2000000"}
        """,
    )
    report = project.playbook("site.yml", model="pool").expect(0).report
    assert (list(report["workers_replaced"]), report["fallbacks"]) == (["large_data"], {})


@pytest.mark.parametrize(("tasks_before", "replaced"), [(0, ["large_data"]), (3, [])])
def test_new_facts_replace_only_workers_that_have_done_little(make_project, tasks_before, replaced):
    project = make_project(hosts=2)
    tasks = [
        *[{"debug": {}}] * tasks_before,
        {"set_fact": {"large": "{{ inventory_hostname * 40000 }}", "cacheable": True}},
        {"assert": {"that": "hostvars.h2.ansible_facts.large | length == 80000"}},
    ]
    project.write("site.yml", json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
    report = project.playbook("site.yml", model="pool").expect(0).report
    assert (list(report["workers_replaced"]), report["fallbacks"]) == (replaced, {})
