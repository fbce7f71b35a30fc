"""The comparison itself, on made-up runs."""

import tracemalloc

import pytest

from ansible_myelin._comparison.differences import differences
from ansible_myelin._comparison.fields import MOST_FIELDS, Digester
from ansible_myelin._comparison.noise import judge
from ansible_myelin._comparison.recording import Entry, Recording, Subject, encode

DIGESTER = Digester(b"key")


@pytest.fixture
def record():
    """Call with (task, host, status, result) for each result, and `lines` for the warnings."""
    made = []

    def record(*results, lines=()):
        made.append(recording := Recording())
        for task, host, status, result in results:
            entry = Entry(Subject(task, task), host, None, True, status, is_from_target=task == "module")
            recording.add(entry, *encode(DIGESTER, DIGESTER.fields({"result": result})))
        recording.add_lines(DIGESTER, "warnings", lines)
        return recording

    yield record
    for recording in made:
        recording.close()


def ok(result, host="h1", task="task"):
    return task, host, "ok", result


def real(*recordings):
    return [(each.entry.host, each.field or each.path) for each, is_noise in judge(*recordings) if not is_noise]


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        (1, True, ("result.a", "1", "true")),
        (1, 1.0, ("result.a", "1", "1.0")),
        (1, "1", ("result.a", "1", '"1"')),
        ([1], (1,), ("result.a", "a list of 1", "a tuple of 1")),
        ([1], [1, 2], ("result.a[1]", "(absent)", "2")),
        ({"b": None}, {}, ("result.a.b", "null", "(absent)")),
        ({"b": {"c": 1}}, {"b": 1}, ("result.a.b", '{"c"}', "1")),
        ("x\ny", "x\nz", ("result.a, line 2", '"y"', '"z"')),
        ("x", "x\n", ("result.a", '"x"', "a text of 2 lines")),
        ("\udcff", "\udcfe", ("result.a", '"\udcff"', '"\udcfe"')),
        ([0] * MOST_FIELDS, [0] * (MOST_FIELDS - 1) + [1], ("result.a", *[f"a list of {MOST_FIELDS}"] * 2)),
    ],
    ids=range(11),
)
def test_a_difference_is_given_once_by_its_field(record, one, other, expected):
    found = differences(record(ok({"a": one})), record(ok({"a": other})))
    assert [(each.field, each.expected, each.actual) for each in found] == [expected]


def test_what_no_two_runs_share_is_left_out(record):
    def result(name, on, keys):
        return ok({"src": f"/tmp/ansible-tmp-1.5-{name}-7/x", "env": {"MYELIN_ENABLED": on}, **dict.fromkeys(keys)})

    assert list(differences(record(result(11, "0", "ab")), record(result(22, "1", "ba")))) == []


def test_order_counts_within_a_host_only(record):
    first, second, elsewhere = ok({}, task="first"), ok({}, task="second"), ok({}, "h2")
    stock = record(first, second, elsewhere)
    assert real(stock, record(elsewhere, first, second), stock) == []
    assert real(stock, record(second, first, elsewhere), stock) == [("h1", "order")]
    assert real(stock, record(second, elsewhere), stock) == [("h1", "missing")]


def test_noise_hides_only_itself(record):
    def run(now, planted):
        return record(ok({"text": f"{now}\n{planted}", "random": {now: 1}}), ok({"text": f"\n{planted}"}, "h2"))

    assert real(run("1", "a"), run("2", "a"), run("3", "a")) == []
    assert real(run("1", "a"), run("2", "b"), run("3", "a")) == [(h, "result.text, line 2") for h in ("h1", "h2")]


def test_a_field_that_varies_on_several_hosts_is_noise_on_all(record):
    def run(*numbers):
        return record(*(ok({"number": number}, f"h{index}") for index, number in enumerate(numbers)))

    assert real(run(1, 1, 1), run(2, 2, 2), run(2, 2, 1)) == []
    assert real(run(1, 1, 1), run(1, 2, 2), run(1, 2, 1)) == [("h2", "result.number")]


def test_what_only_the_first_run_does_is_noise(record):
    first = record(ok({}, task="facts"), ("task", "h1", "changed", {"new": 1}), lines=["made a cache"])
    later = record(ok({}))
    assert real(first, later, later) == []
    assert real(first, record(("task", "h1", "failed", {})), later) == [("h1", "status")]
    assert real(first, record(ok({"extra": 1})), later) == [("h1", "result.extra")]


def test_the_order_of_a_list_is_noise_only_if_a_target_made_it(record):
    def run(made, other):
        of_module = {"facts": {"set": made}, "cmd": other, "changed": other[:2]}
        return record(ok(of_module, task="module"), ok({"copy": made, "own": other}))

    stock, myelin = run(["a", "b"], [1, 2, 3]), run(["b", "a"], [1, 3, 2])
    found = {field for _, field in real(stock, myelin, stock)}
    assert found == {f"result.{name}" for name in ("cmd[1]", "cmd[2]", "changed[1]", "own[1]", "own[2]")}


def test_gauges_are_noise_without_a_control(record):
    def run(number):
        facts = {"ansible_memfree_mb": number, "ansible_memtotal_mb": number}
        return record(ok({"delta": number, "msg": {"delta": number}, "ansible_facts": facts}))

    found = {field for _, field in real(run(1), run(2), None)}
    assert found == {"result.msg.delta", "result.ansible_facts.ansible_memtotal_mb"}


def test_how_far_an_aborted_run_came_is_noise(record):
    stock, myelin = record(ok({"a": 1}), ok({}, "h2")), record(ok({"a": 2}))
    found = {each.entry.host: is_noise for each, is_noise in judge(stock, myelin, stock, both_aborted=True)}
    assert found == {"h1": False, "h2": True}


def test_warnings(record):
    def run(pid, *more):
        return record(lines=[f"[WARNING]: process {pid} is slow", *more])

    assert real(run(1), run(2), run(3)) == []
    assert real(run(1), run(2, "[WARNING]: something new"), run(3)) == [(None, "extra")]


def test_secrets_are_compared_and_not_kept():
    fields = DIGESTER.fields({"msg": "hunter2\nhunter3", "hunter4": [7654321]}, "msg".__eq__)
    digest, stored = encode(DIGESTER, fields)
    assert b"hunter" not in stored and b"7654321" not in stored and b"msg, line 2" in stored
    assert digest != encode(DIGESTER, DIGESTER.fields({"msg": "hunter2\nhunter5", "hunter4": [7654321]}))[0]
    assert Digester(b"another key").digest("hunter2") != DIGESTER.digest("hunter2")


def test_memory_does_not_grow_with_results(record):
    result = {"stdout": "x" * 1_000_000, "lines": ["y" * 1000] * 100}
    tracemalloc.start()
    try:
        recording = record(*[ok(result)] * 40)
        kept = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert len(recording.entries) == 40
    assert kept < 200_000
