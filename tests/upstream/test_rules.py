"""How targets are chosen and judged, on a small tree of our own."""

from types import SimpleNamespace

import pytest

from tests.upstream import __main__ as suite
from tests.upstream.catalogue import controller_targets
from tests.upstream.results import Outcome, Results, verdict

CONTROLLER = "context/controller  # a comment"
PLAY = "ansible-playbook site.yml"
PASS, FAIL, TIMEOUT = Outcome(0, 7, jobs={"persistent": 1}), Outcome(2), Outcome(None)


def test_targets_are_chosen_by_their_aliases_and_files(tmp_path):
    targets = {
        "role": {"aliases": CONTROLLER},
        "script": {"aliases": CONTROLLER, "runme.sh": f"pip install 'pexpect==4.9' -q\n{PLAY}"},
        "lookup_word": {"aliases": ""},
        "note": {"aliases": ""},
        "borrower": {"aliases": f"{CONTROLLER}\nneeds/target/script", "runme.sh": "../script/runme.sh"},
        "lookup_remote": {"aliases": "context/target"},
        "module": {"aliases": ""},
        "setup_library": {"aliases": CONTROLLER, "tasks/main.yml": "- pip:\n    name: absent"},
        "dependant": {"aliases": f"{CONTROLLER}\nsetup/once/setup_library"},
        "quiet": {"aliases": CONTROLLER, "runme.sh": f"# {PLAY}\nansible-doc ping"},
        "web": {"aliases": f"{CONTROLLER}\nneeds/httptester"},
    }
    files = {
        f"test/integration/targets/{name}/{file}": text for name, own in targets.items() for file, text in own.items()
    }
    files |= {
        "lib/ansible/plugins/lookup/word.py": "",
        "lib/ansible/plugins/action/note.py": "_requires_connection = False",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert {name: each.why_left_out({"pexpect"}) for name, each in controller_targets(tmp_path).items()} == {
        **dict.fromkeys(["role", "script", "lookup_word", "note", "borrower"]),
        "dependant": "needs the network to install absent",
        "quiet": "starts no job",
        "web": "needs a service on the network",
    }


@pytest.mark.parametrize(
    ("outcome", "stock", "expected"),
    [
        (PASS, None, "passed"),
        (FAIL, PASS, "FAILED"),
        (TIMEOUT, PASS, "FAILED"),
        (FAIL, FAIL, "inconclusive"),
        (Outcome(0), None, "idle"),
        (Outcome(0, ran_tasks=True), None, "FAILED"),
        (Outcome(0, jobs={"persistent": 1}, findings=["a leak"]), None, "FAILED"),
        (Outcome(2, findings=["a leak"]), FAIL, "FAILED"),
    ],
)
def test_verdicts(outcome, stock, expected):
    assert verdict(outcome, lambda: stock) == expected


def test_a_resumed_run_repeats_only_failures(tmp_path, monkeypatch):
    outcomes, ran = {"pool": PASS, "threading": FAIL, None: PASS}, []
    sides = {model: suite.target.Side(model) for model in ("pool", "threading")}
    monkeypatch.setattr(suite.target, "run", lambda each, side, _: ran.append(side.model) or outcomes[side.model])

    def check(harness):
        ran.clear()
        results = Results(tmp_path / "results", harness)
        options = SimpleNamespace(targets=[], ssh=False, timeout=1)
        return suite.check(SimpleNamespace(name="one"), sides, results, options)

    assert (check("first"), ran) == (["passed", "FAILED"], ["pool", "threading", None])
    assert (check("first"), ran) == (["passed", "FAILED"], ["threading"])
    assert (check("changed"), ran) == (["passed", "FAILED"], ["pool", "threading", None])
    assert Results(tmp_path / "results", "another").seconds == {"one": 7}
