import json
import re

import pytest

from ansible_myelin._cli import report as command
from tests.support.project import REPOSITORY

RELEASED = REPOSITORY / "tests/compatibility/0.1.0"
PAGE = (REPOSITORY / "docs/report.md").read_text()
EXAMPLE = json.loads(re.search(r"^```json\n(.*?)^```", PAGE, re.M | re.S)[1])
TASK = EXAMPLE["tasks"][0]
# Ten hosts that keep two CPUs busy for 100 s, with nothing to advise.
BUSY = EXAMPLE | {
    "jobs": {"persistent": 1000},
    "wall_seconds": 100,
    "cpu_seconds": {"controller": 20, "children": 160},
    "task_seconds": {"cpu": 150, "waiting": 200},
    "cpus": 2,
    "hosts": 10,
    "largest_batch": 10,
    "forks": 5,
    "forks_limited_seconds": 50,
    "waited_for_seconds": 0,
    "wall_split": dict.fromkeys(EXAMPLE["wall_split"], 0) | {"controller": 75, "targets": 15, "free_fork": 10},
    "facts_read": True,
    **{key: [] for key in ("tasks", "variables", "templates", "hosts_waited_for", "trusted_plugins")},
    **{key: {} for key in ("unvetted_plugins", "fallbacks", "workers_replaced", "optimisations_off")},
}
IDLE = {
    "cpu_seconds": {"controller": 2, "children": 10},
    "task_seconds": {"cpu": 8, "waiting": 450},
    "wall_split": BUSY["wall_split"] | {"controller": 5, "targets": 50, "free_fork": 45},
}
ENOUGH_FORKS = IDLE | {"forks": 10}
SHOUT = {"name": "shout", "jobs": 400, "cpu_seconds_saved": 64}
UNVETTED = {
    "unvetted_plugins": {"shout": 400},
    "untrusted_plugins": [SHOUT],
    "fallbacks": {"unvetted_plugin": 400},
    "trusted_plugins": ["old"],
}
HEAVY = {"name": "ports", "renders": 500, "cpu_seconds": 90, "waiting_seconds": 0}
GATHERING = {"tasks": [TASK | {"name": "gather_facts", "action": "gather_facts", "jobs": 10, "wall_seconds": 15}] * 3}


def modules(calls, starting, copying=0):
    figures = {"calls": calls, "starting_wall_seconds": starting, "copying_wall_seconds": copying}
    return {"modules_on_stock": {"jobs": calls, "waiting_seconds": 190, **figures}}


def loop(remedy, seconds_per_item):
    figures = {"jobs": 10, "items": 40, "waiting_seconds": 40 * seconds_per_item, "waiting_wall_seconds": 20}
    return ENOUGH_FORKS | {"costly_loops": [TASK | figures | {"remedy": remedy}]}


def waited_for(*seconds):
    hosts = [{"name": f"h{number}", "tasks": 1, "wall_seconds": each} for number, each in enumerate(seconds)]
    return {"hosts_waited_for": hosts, "waited_for_seconds": sum(seconds)}


@pytest.fixture
def show(tmp_path, capsys, monkeypatch):
    """Give reports as objects or as bytes. Returns the exit code and all that was printed."""
    monkeypatch.setenv("COLUMNS", "120")

    def show(*reports):
        paths = [tmp_path / f"report{number}.json" for number in range(len(reports))]
        for path, report in zip(paths, reports, strict=True):
            path.write_bytes(report if isinstance(report, bytes) else json.dumps(report).encode())
        return command.main(list(map(str, paths))), "".join(capsys.readouterr())

    return show


def advised(text):
    return re.findall(r"^ {7}(\S.*)", text.partition("\nAdvice")[2].partition("\n\n")[0], re.M)


def test_the_manuals_report_gives_the_manuals_text(show):
    assert show(EXAMPLE) == (0, re.search(r"^```text\n(.*?)^```", PAGE, re.M | re.S)[1])


@pytest.mark.parametrize(
    ("figures", "lines"),
    [
        ({}, []),
        ({"pace": "targets"}, []),
        (IDLE, ["forks = 10"]),
        (IDLE | {"pace": "controller", "largest_batch": 5000}, ["forks = 66"]),
        (IDLE | {"wall_split": IDLE["wall_split"] | {"targets": 94, "free_fork": 1}}, []),
        (IDLE | {"cpu_seconds": {"controller": 90, "children": 10}, "cpus": 64}, []),
        (modules(600, 12), ["transport = mitogen"]),
        (modules(600, 12, 6), ["transport = mitogen", "pipelining = true"]),
        (modules(20, 12), []),
        (loop("one_call", 1), ['name: "{{ THE_LIST }}"']),
        (loop("side_by_side", 1), ["myelin_loop_forks: 4"]),
        (loop("side_by_side", 0.1), []),
        (loop(None, 1), []),
        (GATHERING | {"facts_read": False}, ["gather_facts: false"]),
        ({"facts_read": False}, []),
        ({"transport_fallbacks": {"unavailable": 600}}, ["pip install --upgrade 'ansible-myelin[mitogen]'"]),
        ({"process_model": "forking"}, ["process_model = pool"]),
        (UNVETTED, ["trusted_plugins = old, shout"]),
        ({"untrusted_plugins": [SHOUT | {"jobs": 3, "cpu_seconds_saved": 0.4}]}, []),
        ({"variables": [HEAVY]}, ['- set_fact: {ports: "{{ ports }}"}']),
        ({"variables": [HEAVY | {"renders": 10}]}, []),
        (GATHERING, ["gathering = smart"]),
        (GATHERING | {"hosts": 30}, []),
        (waited_for(12, 12, 12, 12), ["strategy: free"]),
        (waited_for(48), []),
        ({"wall_seconds": 0, "jobs": {}, "cpus": 0, "hosts": 0, "forks": 0}, []),
        ({"task_seconds": {"cpu": 0, "waiting": 0}, "cpus": 0, "hosts": 0, "forks": 0, "jobs": {}}, []),
    ],
)
def test_advice_needs_figures_that_support_it(show, figures, lines):
    status, text = show(BUSY | figures)
    assert (status, advised(text), "No change" in text) == (0, lines, not lines)


def test_only_the_best_three_are_given(show):
    _, text = show(BUSY | UNVETTED | GATHERING | waited_for(12, 12, 12, 12) | {"variables": [HEAVY]})
    assert [line.split()[0] for line in advised(text)] == ["-", "trusted_plugins", "gathering"]
    assert re.findall(r"Saves about (\S+) s", text) == ["44.1", "32.0", "30.0"]


@pytest.mark.parametrize(
    ("columns", "title"),
    [
        (120, "web : Write the configuration of every site (.../long/web/tasks/configure.yml:8)"),
        (84, "8  web : Write the configuration of every site\n"),
        (70, "8  web : Wri...tion of every site\n"),
    ],
)
def test_lines_fit_the_terminal_and_paths_are_shortened_first(show, monkeypatch, columns, title):
    monkeypatch.setenv("COLUMNS", str(columns))
    task = TASK | {
        "name": "web : Write the configuration of every site",
        "file": "/long" * 30 + "/web/tasks/configure.yml",
    }
    report = EXAMPLE | UNVETTED | {"tasks": [task], "optimisations_off": {"values": "of a reason " * 20}}
    texts = show(report)[1], show(EXAMPLE, report)[1]
    assert title in texts[0]
    assert max(len(line) for text in texts for line in text.splitlines()) <= columns


def test_the_last_releases_report(show):
    old = json.loads((RELEASED.with_name("0.2.0") / "report.json").read_text())
    status, text = show(old)
    assert (status, "slow (site.yml:7)" in text, "Where the wall time went" in text) == (0, True, False)
    figures = {key: (BUSY | IDLE)[key] for key in old.keys() - {"unvetted_plugins"}}
    slow = old | figures | {"modules_on_stock": {"jobs": 600, "waiting_seconds": 190}}
    assert advised(show(slow)[1]) == ["forks = 10", "transport = mitogen"]
    assert "Tasks, by wall time" in show(old, EXAMPLE)[1]


def test_the_first_releases_report(show):
    old = json.loads((RELEASED / "report.json").read_text())
    status, text = show(old | {"wall_seconds": 20, "cpu_seconds": {"controller": 3, "children": 15}})
    assert (status, advised(text)) == (0, ["trusted_plugins = shout"])
    assert text.startswith("6 jobs in 20.0 s, with Myelin 0.1.0")
    for pair in ((old, EXAMPLE), (EXAMPLE, old)):
        status, text = show(*pair)
        assert (status, "Tasks cannot be compared" in text, "myelin_version: 0." in text) == (0, True, True)


def test_what_changed(show):
    moved, gone, same = TASK | {"name": "moved"}, TASK | {"name": "gone"}, TASK | {"name": "same"}
    before = BUSY | UNVETTED | {"tasks": [moved | {"wall_seconds": 30}, gone | {"wall_seconds": 5}, same]}
    quicker = {"wall_seconds": 75, "wall_split": BUSY["wall_split"] | {"controller": 50}}
    after = BUSY | quicker | {"forks": 10, "tasks": [moved | {"line": 99, "wall_seconds": 10}, same]}
    status, text = show(before, after)
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert (status, "same" in text) == (0, False)
    assert {
        "100.0 s 75.0 s -25% Wall time",
        "75.0 s 50.0 s -33% - The controller's own work",
        "forks: 5 before, 10 after",
        f"30.0 s 10.0 s -20.0 s moved ({TASK['file']}:99)",
        f"5.00 s unlisted - gone ({TASK['file']}:{TASK['line']})",
        "400 0 -400 shout",
    } <= set(lines)


def test_jobs_by_transport(show):
    carried = BUSY | {"transports": {"mitogen": 90, "stock": 7}, "transport_fallbacks": {"async": 4, "new": 3}}
    assert "Jobs by transport: 90 mitogen, 7 stock." in show(carried)[1]
    assert re.search(r"stock's transport\n.*\n +4  async\n +3  new\n", show(carried)[1])
    assert re.search(r"0 +90 +\+90  mitogen", show(BUSY, carried)[1])


def test_loops_that_ran_in_order(show):
    assert "3  it has break_when" in show(BUSY | {"loops_in_order": {"break_when": 3}})[1]


def test_names_stay_text(show):
    assert "prêt\xa0: a\u200db" in show(BUSY | {"tasks": [TASK | {"name": "prêt\xa0: a\u200db"}]})[1]
    name = "a\x1b[2J\n{0}%s\u202e\udc80é"
    figures = {"tasks": [TASK | {"name": name, "file": name}], "unvetted_plugins": {name: 900}, "fallbacks": {name: 1}}
    figures["untrusted_plugins"] = [SHOUT | {"name": name}]
    for reports in ([BUSY | figures], [BUSY, BUSY | figures]):
        status, text = show(*reports)
        assert (status, text.replace("\n", "").isprintable(), advised(text)) == (0, True, [])
        assert r"a\x1b[2J\n{0}%s\u202e\udc80é" in text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_report_that_an_editor_has_saved_or_a_later_release_has_written(show, encoding):
    text = json.dumps(EXAMPLE | {"new_key": [1]}, indent=4, sort_keys=True).replace("\n", "\r\n")
    assert show(text.encode(encoding)) == show(EXAMPLE)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b'{"format_version": 1, "jo', "is not JSON"),
        (b"\x80\x81", "is not JSON"),
        (b"[" * 1_000_000, "is not JSON"),
        (b" " * (17 << 20), "is over 16 MiB"),
        ((RELEASED / "trace.json").read_bytes(), "is a trace"),
        ((RELEASED / "doctor.json").read_bytes(), "is not a report"),
        (EXAMPLE | {"format_version": 2}, "Upgrade Myelin"),
        (EXAMPLE | {"wall_seconds": "9"}, "a value is not as"),
        (EXAMPLE | {"wall_seconds": None}, "a value is not as"),
        (EXAMPLE | {"fallbacks": {"new": "many"}}, "a value is not as"),
        (EXAMPLE | {"wall_seconds": float("nan")}, "NaN is no number"),
        (EXAMPLE | {"tasks": [{"name": "a"}]}, "'wall_seconds' is missing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_report_is_refused_in_one_line(show, content, cause):
    status, text = show(EXAMPLE, content)
    assert (status, text.count("\n"), "report1.json" in text, cause in text) == (2, 1, True, True)


def test_the_advised_line_works_on_a_real_run(make_project):
    project = make_project(hosts=4)
    project.env["ANSIBLE_FORKS"] = None
    project.write("site.yml", "- {hosts: all, gather_facts: false, tasks: [{name: nap, raw: sleep 1}]}")
    line, reports = "forks = 1", []
    for _ in range(2):
        project.write("ansible.cfg", f"[defaults]\n{line}\n")
        reports.append(project.playbook("site.yml", model="pool").expect(0).folder / "report.json")
        text = project.run("myelin", "report", reports[-1]).expect(0).stdout
        assert "nap (site.yml:1)" in text
        line = "".join(advised(text))
    assert "forks: 1 before, " in project.run("myelin", "report", *reports).expect(0).stdout
    assert "cannot be read: No such file" in project.run("myelin", "report", "none.json").expect(2).stderr
