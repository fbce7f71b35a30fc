import re

import pytest

from tests.differential.harness import compare


@pytest.mark.parametrize(("hosts", "rounds"), [(12, 2), pytest.param(48, 8, marks=pytest.mark.long)])
def test_no_host_sees_another_when_threads_switch_constantly(scenario, hosts, rounds):
    project = scenario("stress", hosts=hosts, forks=hosts * 2 // 3)
    for run in compare(project, "site.yml", "-e", f"rounds={rounds}", models=["threading"]).runs:
        assert run.total("ok") == hosts * rounds * 6
        for event in (event for event in run.events if "result" in event):
            assert set(re.findall(r"-(h\d+)-end", str(event))) <= {event["host"]}
