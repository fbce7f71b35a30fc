"""The harness must notice what it is there to notice."""

from types import SimpleNamespace

import pytest

from tests.differential.lanes import lane_problems
from tests.differential.outcome import differences
from tests.support.run import Job


def test_planted_differences_are_found(make_project):
    project = make_project(hosts=2)
    project.write(
        "site.yml",
        """
        - hosts: all
          gather_facts: false
          tasks:
            - {raw: "true"}
            - {set_fact: {unprinted: "{{ true if plant == 'type' and number == 2 else 1 }}"}}
            - {set_fact: {keys: "{{ {'a': 1, 'b': 2} if plant != 'order' else {'b': 2, 'a': 1} }}"}}
            - {debug: {msg: "{{ query('fileglob', '/dev/null/' ~ plant ~ '/*') if plant == 'warning' else [] }}"}}
            - {debug: {}, failed_when: plant == 'failure' and number == 1}
        """,
    )
    expected = project.playbook("site.yml", "-e", "plant=nothing").expect(0)

    def aspects(plant):
        found = differences(expected, project.playbook("site.yml", "-e", f"plant={plant}"))
        return {each.removeprefix("--- ").split(":")[0] for each in found}

    assert aspects("nothing") == set()
    assert aspects("type") == {"set_fact on h2"}
    assert aspects("order") == {"set_fact on h1", "set_fact on h2"}
    assert "warnings and errors" in aspects("warning")
    assert aspects("failure") >= {"debug on h1", "exit code", "recap", "output"}


@pytest.mark.parametrize(
    ("jobs", "complaint"),
    [
        ([Job("h1", "plain", "fork", pid) for pid in range(10)], "took fork"),
        ([Job("h1", "[unvetted]", "persistent", 1)] * 10, "took persistent"),
        ([Job("h1", "[unvetted]", "fork", 1)] * 10, "shared its process"),
        ([Job("h1", "plain", "persistent", pid) for pid in range(10)], "was reused"),
        ([Job("h1", "plain", "persistent", 1)] * 11, "but traced"),
        ([], "but traced"),
    ],
)
def test_wrong_lanes_are_found(jobs, complaint):
    run = SimpleNamespace(jobs=jobs, events=[{"event": "runner_on_start", "host": "h1"}] * 10)
    assert complaint in lane_problems(run, "pool")[0]
