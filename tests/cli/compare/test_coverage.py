"""It says how much of the playbook it has compared, and where stock Ansible stopped."""

import json

import pytest

LONG = pytest.mark.long
UNREACHABLE = "vars: {ansible_connection: ssh, ansible_host: 127.0.0.1, ansible_port: 1}"
SITE = """
    - {hosts: nobody, tasks: [debug: {}]}
    - hosts: h1
      gather_facts: false
      tasks:
        - {name: Left out, debug: {}, tags: other}
        - block: [fail: {msg: rescued}]
          rescue: [debug: {}]
        - {block: [include_tasks: more.yml], rescue: [debug: {}]}
        - {command: id}
        - {raw: id, loop: [1, 2], when: item == 2}
        - {debug: {}, when: false}
        - {debug: {}, loop: [1], when: false}
        - {debug: {}, loop: []}
        - meta: noop
        - {name: Read the settings, fail: {msg: "no {{ item }}"}, loop: [settings]}
        - {name: The real work, debug: {}}
    - {hosts: all, tasks: [debug: {}]}
"""


def test_a_run_that_ends_early_is_incomplete(project):
    project.write("site.yml", SITE)
    project.write("more.yml", "- {fail: {}, ignore_errors: true}")
    run = project.run("myelin", "compare", "site.yml", "--skip-tags", "other").expect(2)
    assert run.stderr.splitlines()[-1].endswith("It stopped at: Read the settings")
    lines = run.stdout.splitlines()
    assert lines[1:4] == ["Stock Ansible stopped at Read the settings (site.yml:15)", "  Failed: h1", "  no settings"]
    assert "--apply" in run.stdout and "The same" not in run.stdout and "times" not in run.stdout
    assert lines[-7:-2] == [
        "Coverage: 1 of 3 plays, 5 of 12 tasks and 1 of 2 hosts ran.",
        "  Plays with no host or no task to run: 1",
        "  Tasks that were skipped or unreachable on every host: 5",
        "  Tasks that no host reached, without those that they would include: 2",
        "  Results that were skipped only by check mode: 2",
    ]


def test_with_no_target_reached_it_stops_after_the_first_run(project):
    project.tasks("debug: {}", "block: [include_tasks: more.yml]")
    project.write(
        "more.yml", f"- {{name: Reach, ping: {{}}, {UNREACHABLE}}}\n- debug: {{}}\n- {{debug: {{}}, tags: never}}"
    )
    outcome = project.compare(expect=2)
    assert (outcome["verdict"], list(outcome["runs"]), outcome["ratios"]) == ("incomplete", ["stock"], None)
    assert (outcome["coverage"]["tasks"]["total"], outcome["coverage"]["tasks_not_reached"]) == (4, 1)
    assert outcome["coverage"]["hosts"] == {"ran": 0, "total": 2}
    (stop,) = outcome["ended_early"]
    assert "127.0.0.1" in stop.pop("message")
    assert stop == {"status": "unreachable", "task": "Reach", "file": "more.yml", "line": 1, "hosts": ["h1", "h2"]}


@LONG
def test_a_difference_in_the_part_that_ran_wins(project):
    project.tasks('debug: {msg: "{{ 0 | side }}"}', "fail: {}, when: number == 2")
    outcome = project.compare(expect=1)
    assert (outcome["verdict"], [stop["hosts"] for stop in outcome["ended_early"]]) == ("different", [["h2"]])


@LONG
def test_failures_that_the_playbook_survives_leave_it_complete(project):
    project.tasks(
        "block: [fail: {}], rescue: [debug: {}]",
        "fail: {}, ignore_errors: true",
        f"ping: {{}}, ignore_unreachable: true, {UNREACHABLE}",
    )
    assert project.compare(expect=0)["ended_early"] == []


@LONG
def test_a_playbook_that_passes_only_once_is_incomplete(project):
    project.tasks('name: Make, raw: "mkdir {{ scratch }}/{{ number }}"', "debug: {}")
    run = project.run("myelin", "compare", "--apply", "site.yml").expect(2)
    assert "stopped at Make" in run.stdout and "Give --reset" in run.stdout


@LONG
def test_an_error_that_belongs_to_no_result(project):
    project.tasks("debug: {}", "debug: {}, changed_when: true, notify: nobody", "debug: {}")
    outcome = project.compare(expect=2)
    (stop,) = outcome["ended_early"]
    assert (outcome["verdict"], "'nobody'" in stop["message"]) == ("incomplete", True)


def test_a_message_is_withheld_once_the_run_has_a_secret(project):
    project.tasks("set_fact: {word: sesame}, no_log: true", 'name: Stop, fail: {msg: "{{ word }}"}')
    run = project.run("myelin", "compare", "--json", "site.yml", "-l", "h1").expect(2)
    (stop,) = json.loads(run.stdout)["ended_early"]
    assert (stop["task"], stop["message"], "sesame" in run.output) == ("Stop", None, False)


@LONG
@pytest.mark.parametrize(("ending", "has_ratios"), [([], True), (["fail: {}", *["debug: {}"] * 12], False)])
def test_ratios_need_enough_of_the_playbook(project, ending, has_ratios):
    project.tasks(*["debug: {}"] * 10, *ending)
    run = project.run("myelin", "compare", "site.yml").expect(2 if ending else 0)
    assert ("Wall time" in run.stdout, "Speed is not compared" in run.stdout) == (has_ratios, not has_ratios)


@LONG
def test_the_order_of_a_set_on_a_target_is_no_difference(project):
    project.write(
        "library/letters.py",
        """
        from ansible.module_utils.basic import AnsibleModule
        AnsibleModule({}, supports_check_mode=True).exit_json(letters=list(set("abcdefghij")))
        """,
    )
    # The same order in both stock runs, as chance may have it.
    seed = 'environment: {PYTHONHASHSEED: "{{ 0 | side | length }}"}'
    project.tasks(f"letters: {{}}, register: out, {seed}", "debug: {var: out.letters}")
    outcome = project.compare(expect=0)
    assert (len(outcome["not_compared"]), list(outcome["runs"])) == (2, ["stock", "myelin"])
