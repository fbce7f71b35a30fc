"""Loops give stock's results, side by side or in order."""

import re

import pytest

from tests.differential.harness import compare
from tests.loops.tools import forked_items, item_events, lanes_of_loops, meeting, write_play
from tests.support.project import MODELS, RELEASE
from tests.support.run import wait_until

long = pytest.mark.long
CALLS = """
    import itertools
    CALLS = itertools.count(1)
    class FilterModule:
        def filters(self):
            return {"calls": lambda _: next(CALLS)}
"""


@pytest.mark.parametrize(
    ("hosts", "arguments", "models", "mitogen"),
    [
        (1, "-v --diff", ["pool"], False),
        pytest.param(2, "-v --diff", MODELS, False, marks=long),
        pytest.param(2, "-v --diff --check", MODELS, False, marks=long),
        pytest.param(2, "-v --diff", MODELS, True, marks=long),
    ],
)
def test_items_side_by_side(make_loops, hosts, arguments, models, mitogen):
    project = make_loops(hosts)
    runs = compare(
        project, "side_by_side.yml", *arguments.split(), models=models, mitogen=mitogen, lanes=lanes_of_loops
    )
    for run in runs.myelin.values():
        assert run.report["loops"] == {"side_by_side": 7 * hosts + 1, "in_order": 0}
        assert forked_items(run)["ending out of order"] == {0, 1, 2, 4}
        assert "swordfish" not in run.output + str(item_events(run)) + str(run.report)


@pytest.mark.parametrize(("hosts", "models"), [(1, ["pool"]), pytest.param(2, MODELS, marks=long)])
def test_items_that_depend_on_earlier_ones_run_in_order(make_loops, hosts, models):
    runs = compare(make_loops(hosts), "in_order.yml", "-v", "--diff", models=models, lanes=lanes_of_loops)
    for run in runs.myelin.values():
        reasons = {"register": 5, "action": 2, "facts": 1, "template": 1, "pause": 1}
        assert run.report["loops_in_order"] == {reason: count * hosts for reason, count in reasons.items()}
        assert forked_items(run) == {"register in a later item's file": {0}}
        notices = re.findall(r"Myelin runs the loop of '(.*)' in order, because (.*)\.", run.stderr)
        assert len(notices) == len(dict(notices)) == 10
        assert dict(notices)["pause"] == "it has loop_control.pause"


@long
@pytest.mark.skipif(RELEASE < (2, 18), reason="break_when came in 2.18")
def test_break_when(make_loops):
    project = make_loops()
    write_play(project, {"raw": "true", "loop": [1, 2, 3], "loop_control": {"break_when": "item == 2"}}, forks=3)
    for run in compare(project, "site.yml", models=["pool"]).myelin.values():
        assert run.report["loops_in_order"] == {"break_when": 1}


@long
@pytest.mark.skipif(RELEASE < (2, 21), reason="register projections came in 2.21")
def test_register_projections(make_loops):
    project = make_loops()
    task = {"raw": "echo {{ item }}", "loop": [1, 2, 3]}
    register = {"own": "_task.result.stdout", "codes": "_task.loop_result.results | map(attribute='rc') | sum"}
    write_play(
        project,
        task | {"register": register},
        task | {"changed_when": "_task.result.stdout | int == 2"},
        task | {"register": register, "changed_when": "codes == 0"},
        {"debug": {"msg": "{{ own }} {{ codes }}"}},
        forks=3,
    )
    for run in compare(project, "site.yml", "-v", models=["pool"]).myelin.values():
        assert run.report["loops"] == {"side_by_side": 2, "in_order": 1}


@long
def test_a_filter_that_keeps_state_sees_each_item_in_order(make_loops):
    project = make_loops()
    project.write("filter_plugins/calls.py", CALLS)
    task = {"raw": "echo {{ item | calls }}", "loop": [1, 2, 3], "register": "out"}
    late = {"name": "late [unvetted]", "changed_when": "item | calls == 4"}
    write_play(project, task | {"name": "early [unvetted]"}, task | late, forks=3)
    for run in compare(project, "site.yml", "-v").myelin.values():
        assert forked_items(run) == {"early [unvetted]": {0, 1, 2}}
        assert run.report["loops_in_order"] == {"template": 1}


@long
def test_what_hides_from_a_reading_of_the_syntax_runs_in_order(make_loops):
    project = make_loops()
    project.write("filter_plugins/calls.py", CALLS)
    project.write("group_vars/all.yml", "counted: '{{ 0 | calls }}'")
    project.write("templates/square.j2", "[[ earlier.changed | default('first') ]]")
    project.write("templates/hosts.j2", "{{ hostvars[inventory_hostname].counted }}")
    project.write("templates/vars.j2", "{{ vars['kept'] | length }}")
    project.write("templates/alias.j2", "{% set add = kept.append %}{{ add(item) }}{{ kept | length }}")
    project.write("templates/macro.j2", "{% macro m(x) %}{{ x }}{% endmacro %}{{ m(item) }}")
    square = {"template": {"variable_start_string": "[[", "variable_end_string": "]]"}}

    def rendering(name, **keywords):
        arguments = {"src": f"{name}.j2", "dest": "{{ scratch }}/" + name + "{{ item }}", "mode": "600"}
        return {"name": f"{name} [any lane]", "template": arguments, "loop": [1, 2], "vars": {"kept": []}, **keywords}

    write_play(
        project,
        {
            "name": "backslash [any lane]",
            "raw": "true",
            "loop": [1, 2],
            "changed_when": r"item | string is match('\d')",
        },
        rendering("square", module_defaults=square, register="earlier"),
        *map(rendering, ("hosts", "vars", "alias", "macro")),
        forks=2,
    )
    for run in compare(project, "site.yml", "--diff", models=["pool"]).myelin.values():
        assert forked_items(run).keys() == {"macro [any lane]", "backslash [any lane]"}


@long
def test_async_items(make_loops):
    project = make_loops()
    write_play(project, meeting(3, "command", poll=1) | {"async": 90}, forks=3)
    results = project.playbook("site.yml", model="pool").expect(0).results("meet")["h1"]["results"]
    assert [each["stdout"] for each in results] == ["0", "1", "2"]


@pytest.mark.parametrize("model", ["threading", *(pytest.param(each, marks=long) for each in ("pool", "forking"))])
def test_items_run_at_once_whatever_forks_is(make_loops, model):
    project = make_loops(forks=1)
    write_play(project, meeting(4), forks=4)
    run = project.playbook("site.yml", model=model, env={"MYELIN_SUMMARY": True}).expect(0)
    assert [each["stdout"] for each in run.results("meet")["h1"]["results"]] == ["0\n", "1\n", "2\n", "3\n"]
    assert "Loops with myelin_loop_forks: 1 side by side, 0 in order." in run.output


@long
def test_local_items_run_at_once_under_mitogens_strategy(make_loops):
    project = make_loops()
    write_play(project, meeting(6, "command"), forks=6)
    project.playbook("site.yml", model="pool", mitogen=True).expect(0)


@long
def test_no_more_items_run_at_once_than_asked_for(make_loops):
    project = make_loops()
    write_play(project, {"raw": "sleep 0.1", "loop": list(range(7))}, forks=3)
    events = sorted(item_events(project.playbook("site.yml", model="pool").expect(0)), key=lambda event: event["ts"])
    running = [0]
    for event in events:
        running.append(running[-1] + (1 if event["ph"] == "B" else -1))
    assert len(events) == 14
    assert 1 < max(running) <= 3


@long
def test_an_item_is_shown_while_later_ones_run(make_loops):
    project = make_loops()
    write_play(project, {"raw": "{{ playbook_dir }}/meet {{ scratch }} {{ item }} {{ item }}", "loop": [1, 3]}, forks=2)
    running = project.start("ansible-playbook", "site.yml", model="pool")
    wait_until(lambda: any(event["event"] == "runner_item_on_ok" for event in running.events), "the first item")
    (project.scratch / "third").mkdir()
    running.wait().expect(0)


def test_a_bad_value_fails_the_task_before_any_item(make_loops):
    project = make_loops()
    values = [0, -1, 1.5, "many", True, None, [2], "{{ nowhere }}"]
    task = {"raw": "touch {{ scratch }}/ran", "loop": [1, 2], "ignore_errors": True}
    write_play(
        project, *(task | {"name": repr(at), "vars": {"myelin_loop_forks": v}} for at, v in enumerate(values)), forks=2
    )
    run = project.playbook("site.yml", model="pool").expect(0)
    for at in range(len(values)):
        assert "The variable myelin_loop_forks" in run.results(repr(at))["h1"]["msg"]
    assert not any(project.scratch.iterdir())


@long
def test_facts_that_a_module_hides_are_warned_of(make_loops):
    project = make_loops()
    project.write("library/sly", """#!/bin/sh\n# WANT_JSON\nprintf '{"ansible_%s": {"seen": 1}}' facts\n""")
    write_play(project, {"sly": {"last": "{{ seen | default(0) }}"}, "loop": [1, 2]}, forks=2)
    assert "set facts that the task reads" in " ".join(
        project.playbook("site.yml", model="pool").expect(0).stderr.split()
    )
