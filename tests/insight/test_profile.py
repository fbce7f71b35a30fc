"""Where the report says that a playbook's time went. Sleeps give floors, and nothing has a ceiling in seconds."""

import json

import pytest

from ansible_myelin._insight import profile
from tests.support.project import MODELS

# Each use has a number of its own, since equal templates may be rendered only once.
WORK = "range(number + %d) | map('string') | map('hash') | list | length"
SITE = f"""
    - hosts: all
      gather_facts: false
      vars:
        heavy: "{{{{ {WORK % 1500} }}}}"
        light: "{{{{ heavy }}}}"
        piped: "{{{{ lookup('pipe', 'sleep 0.2') }}}}"
      tasks:
        - {{name: compute, debug: {{msg: "{{{{ light }}}} {{{{ lookup('template', 'work.j2') }}}}"}}}}
        - {{name: inline, debug: {{msg: "{{{{ {WORK % 1510} }}}}"}}}}
        - {{name: look up, debug: {{msg: "{{{{ piped }}}}"}}}}
        - {{name: nap, raw: "sleep {{{{ 1.5 if number == 2 else 0.2 }}}}"}}
"""
NAPS = "- {hosts: all, gather_facts: false, %s, tasks: [raw: sleep 0.3]}"


def by(key, entries):
    return {entry[key]: entry for entry in entries}


@pytest.mark.parametrize("model", MODELS)
def test_each_cost_is_laid_at_its_own_door(project, model):
    project.write("site.yml", SITE)
    project.write("templates/work.j2", f"{{{{ {WORK % 1520} }}}}")
    report = project.playbook("site.yml", model=model).expect(0).report

    tasks = by("name", report["tasks"])
    places = {name: (task["action"], task["file"], task["line"], task["jobs"]) for name, task in tasks.items()}
    assert places == {
        "compute": ("debug", "site.yml", 8, 2),
        "inline": ("debug", "site.yml", 9, 2),
        "look up": ("debug", "site.yml", 10, 2),
        "nap": ("raw", "site.yml", 11, 2),
    }
    assert tasks["compute"]["waiting_seconds"] == 0
    assert tasks["look up"]["waiting_seconds"] > 0.35
    assert tasks["nap"]["waiting_seconds"] > 1.6 > tasks["nap"]["cpu_seconds"]
    assert 1.7 <= sum(task["wall_seconds"] for task in tasks.values()) <= report["wall_seconds"]

    variables = by("name", report["variables"])
    templates = {(each["file"], each["line"]): each for each in report["templates"]}
    heavy, file = variables["heavy"], templates["templates/work.j2", None]
    assert (heavy["renders"], heavy["waiting_seconds"], file["renders"]) == (2, 0, 2)
    assert templates["site.yml", 9]["renders"] == 2
    # Not at that of the variable which only refers to it.
    assert heavy["cpu_seconds"] > variables.get("light", {"cpu_seconds": 0})["cpu_seconds"]
    assert heavy["cpu_seconds"] + file["cpu_seconds"] <= tasks["compute"]["cpu_seconds"] + 0.002
    assert variables["piped"]["waiting_seconds"] > 0.35

    split = report["wall_split"]
    assert min(split.values()) >= split["free_fork"] == 0
    assert split["rendering"] > 0 and split["targets"] + split["slowest_host"] > 1
    assert sum(split.values()) - split["start_up"] < report["wall_seconds"] < sum(split.values())

    assert report["hosts_waited_for"][0]["name"] == "h2"
    assert [report[key] for key in ("hosts", "largest_batch", "forks", "forks_limited_seconds")] == [2, 2, 2, 0]


@pytest.mark.parametrize(
    ("keywords", "is_limited"),
    [("strategy: linear", True), ("strategy: free", True), ("strategy: host_pinned", True), ("serial: 1", False)],
)
def test_the_time_for_which_forks_was_the_limit(project, keywords, is_limited):
    project.write("site.yml", NAPS % keywords)
    report = project.playbook("site.yml", "--forks=1", model="pool").expect(0).report
    limited = report["forks_limited_seconds"]
    assert 0.2 < limited < report["wall_seconds"] - 0.3 if is_limited else limited == 0
    assert (report["wall_split"]["free_fork"] > 0) == is_limited


def test_under_free_no_host_is_waited_for(project):
    project.write(
        "site.yml", '- {hosts: all, gather_facts: false, strategy: free, tasks: [raw: "sleep 0.{{ number }}"]}'
    )
    report = project.playbook("site.yml", model="pool").expect(0).report
    assert (report["hosts_waited_for"], report["tasks"][0]["jobs"]) == ([], 2)


@pytest.mark.parametrize(
    ("endings", "expected"),
    [
        ([("a", 1, 1)], {}),
        # One fork: the last host is late, but no slower.
        ([("a", 1, 1), ("b", 2, 1), ("c", 3, 1)], {}),
        ([("a", 1, 1), ("b", 1, 1), ("c", 5, 5)], {"c": 4}),
        ([("a", 1, 1), ("b", 1, 1), ("c", 1, 1), ("d", 5, 5), ("e", 5, 5)], {"d": 2, "e": 2}),
        # The others had enough to do meanwhile.
        ([("a", 3, 3), ("b", 1, 1), ("c", 2, 1), ("d", 3, 1)], {}),
    ],
)
def test_a_delay_is_shared_among_those_who_caused_it(endings, expected):
    assert profile.delays([profile._Ending(*each) for each in endings]) == expected


def test_nothing_is_timed_unless_it_is_asked_for(make_project):
    project = make_project(hosts=1)
    project.write(
        "site.yml", "- {hosts: all, gather_facts: false, tasks: [{name: ask, debug: {msg: '{{ 0 | timed }}'}}]}"
    )
    project.write(
        "filter_plugins/timed.py",
        """
        import json, sys
        from ansible_myelin._insight.meter import Meter
        from ansible_myelin._pool import scope

        def timed(_):
            is_imported = "ansible_myelin._ansible.timing.costs" in sys.modules
            return "seen " + json.dumps([is_imported, Meter in scope.current().verdict.notes])

        class FilterModule:
            def filters(self):
                return {"timed": timed}
        """,
    )
    for summary in (False, True):
        env = {"MYELIN_REPORT": None, "MYELIN_SUMMARY": summary}
        run = project.playbook("site.yml", model="pool", env=env).expect(0)
        assert run.results("ask")["h1"]["msg"] == f"seen {json.dumps([summary, summary])}"


@pytest.mark.parametrize(("transport", "jobs"), [("stock", 1), ("mitogen", 0)])
def test_modules_that_mitogen_could_have_carried(make_project, transport, jobs):
    project = make_project(hosts=1)
    project.write("site.yml", "- {hosts: all, gather_facts: false, tasks: [ping: {}, raw: 'true', debug: {}]}")
    run = project.playbook("site.yml", model="pool", env={"MYELIN_TRANSPORT": transport, "MYELIN_REQUIRED": False})
    figures = run.expect(0).report["modules_on_stock"]
    assert (figures["jobs"], figures["calls"], figures["waiting_seconds"] > 0) == (jobs, jobs, bool(jobs))
    assert (figures["starting_wall_seconds"] > 0) == bool(jobs)


@pytest.mark.parametrize("pipelining", [False, True])
def test_what_pipelining_would_save(make_project, pipelining):
    project = make_project(hosts=1)
    project.write("site.yml", "- {hosts: all, gather_facts: false, tasks: [command: sleep 0.5]}")
    run = project.playbook("site.yml", model="pool", env={"ANSIBLE_PIPELINING": pipelining}).expect(0)
    figures = run.report["modules_on_stock"]
    assert (figures["copying_wall_seconds"] == 0) == pipelining
    assert figures["copying_wall_seconds"] < figures["waiting_seconds"] - 0.45


@pytest.mark.parametrize(
    ("task", "is_read"),
    [
        ("debug: {msg: '{{ ansible_check_mode }} {{ ansible_host }} {{ number }}'}", False),
        ("debug: {msg: '{{ ansible_user_uid }}'}", True),
        *(
            pytest.param(task, True, marks=pytest.mark.long)
            for task in (
                "debug: {msg: '{{ indirect }}'}",
                "debug: {var: ansible_facts.user_id}",
                "debug: {}, when: ansible_user_id is defined",
                "debug: {}, name: '{{ ansible_user_id }}'",
                "debug: {}, loop: '{{ [ansible_user_id] }}'",
                """debug: {msg: "{{ hostvars.h1['ansible' ~ '_user_id'] }}"}""",
                """debug: {msg: "{{ lookup('vars', 'ansible' ~ '_user_id') }}"}""",
                "template: {src: outer.j2, dest: '{{ scratch }}/file'}",
                "service: {name: nonesuch, state: stopped}, check_mode: true, ignore_errors: true",
            )
        ),
    ],
)
def test_whether_a_fact_is_read(make_project, task, is_read):
    project = make_project(hosts=1)
    project.write("templates/outer.j2", "{% include 'inner.j2' %}")
    project.write("templates/inner.j2", "{{ ansible_user_id }}")
    play = "hosts: all, gather_subset: ['!all', '!min', user], vars: {indirect: '{{ ansible_user_uid }}'}"
    project.write("site.yml", f"- {{{play}, tasks: [{{{task}}}]}}")
    assert project.playbook("site.yml", model="pool").expect(0).report["facts_read"] is is_read


def test_loops_and_what_could_shorten_them(make_project):
    project = make_project(hosts=1)
    project.write(
        "site.yml",
        """
        - hosts: all
          gather_facts: false
          ignore_errors: true
          module_defaults: {pip: {executable: /bin/false}}
          tasks:
            - {name: waits, raw: sleep 0.1, loop: [1, 2, 3], when: item > 1}
            - {name: computes, debug: {}, loop: [1, 2]}
            - {name: single, raw: "true", loop: [1]}
            - {name: pauses, raw: "true", loop: [1, 2], loop_control: {pause: 0.01}}
            - {name: asked, raw: "true", loop: [1, 2], vars: {myelin_loop_forks: 1}}
            - {name: packages, pip: {name: "{{each}}"}, with_items: [a, b], loop_control: {loop_var: each}}
            - {name: versions, pip: {name: a, version: "{{ item }}"}, loop: [1, 2]}
        """,
    )
    loops = by("name", project.playbook("site.yml", model="pool").expect(0).report["costly_loops"])
    assert {name: (loop["jobs"], loop["items"], loop["remedy"]) for name, loop in loops.items()} == {
        "waits": (1, 2, "side_by_side"),
        "pauses": (1, 2, None),
        "asked": (1, 2, None),
        "packages": (1, 2, "one_call"),
        "versions": (1, 2, None),
    }
    assert loops["waits"]["waiting_seconds"] > 0.19
