"""Results and output that are awkward or huge, and workers that grow."""

import os
import signal

import psutil
import pytest

from ansible_myelin._pool.worker.port import LARGEST_MESSAGE
from tests.reliability.tools import GATE, WAYS, across, at_gate, failures, open_gate, play, using, workers
from tests.support.run import read, wait_until

MB = 1_000_000
# The recorder would write a huge result out.
UNRECORDED = {"ANSIBLE_CALLBACK_PLUGINS": None}


def needs_memory(size):
    return pytest.mark.skipif(psutil.virtual_memory().available < size, reason=f"needs {size // MB:,} MB of memory")


@across("pool-linear", "forking-mitogen_free")
def test_a_result_that_cannot_be_pickled_or_unpickled_fails_its_task(make_project, way):
    project = make_project(hosts=2)
    unreadable = {"name": "Unreadable", "misbehave": {"how": "unreadable"}, "ignore_errors": True}
    site = play(project, unreadable, {"name": "Unpicklable", "misbehave": {"how": "unpicklable"}})
    run = project.playbook(site, **using(way)).expect(2)
    assert "refused to be unpickled" in failures(run)["h1", "Unreadable"]
    assert "refused to be pickled" in run.output
    assert [run.recap["h1"]["failures"], run.recap["h2"]["ok"]] == [1, 2]


@needs_memory(6000 * MB)
@across(among=["pool-linear", "forking-linear", "threading-mitogen_free"])
def test_a_result_of_500_mb_passes(make_project, way):
    project = make_project(hosts=1)
    check = {"assert": {"that": f"huge.data | length == {500 * MB}"}}
    site = play(project, {"consume": {"give": 500}, "register": "huge"}, check)
    assert "ok=2" in project.playbook(site, **using(way, **UNRECORDED)).expect(0).stdout


@needs_memory(4 * LARGEST_MESSAGE)
@across(among=["pool-linear"])
def test_a_result_over_the_limit_fails_and_names_it(make_project, way):
    project = make_project(hosts=1)
    site = play(project, {"consume": {"give": LARGEST_MESSAGE // MB + 1}})
    run = project.playbook(site, **using(way, **UNRECORDED)).expect(2)
    assert f"limit is {LARGEST_MESSAGE:,}" in run.output


@across("pool-linear")
def test_a_result_over_a_lowered_limit_fails_and_names_it(make_project, way):
    project = make_project(hosts=1)
    site = play(project, {"name": "Limit results to 500000", "consume": {"give": 1}})
    run = project.playbook(site, **using(way)).expect(2)
    assert "limit is 500,000" in " ".join(run.output.split())


@across("pool-linear")
def test_a_flood_of_output_slows_its_writer_and_does_not_grow_the_controller(make_project, way):
    project = make_project(hosts=1)
    flood = {"consume": {"flood": 300, "system": GATE}}
    running = project.start(
        "ansible-playbook", play(project, flood, {"raw": GATE.replace("}} {{", "}}/end {{")}), **using(way)
    )
    (project.scratch / "end").mkdir()
    at_gate(project, running, 1)
    controller, [worker] = psutil.Process(running.pid), workers(running)
    sizes = [controller.memory_info().rss]
    os.kill(running.pid, signal.SIGSTOP)
    open_gate(project)
    wait_until(lambda: not worker.children() and worker.cpu_percent(0.3) == 0, "the worker to block")
    held_at = len(read(project.scratch / "printed"))
    os.kill(running.pid, signal.SIGCONT)
    wait_until(lambda: sizes.append(controller.memory_info().rss) or any(project.scratch.glob("end/*")), "the end")
    (project.scratch / "end" / "open").touch()
    running.wait().expect(0)
    assert held_at < 100
    assert len(read(project.scratch / "printed")) == 3000
    assert max(sizes) - sizes[0] < 100 * MB


@across("pool-linear", among=[way for way in WAYS if "forking" not in way])
def test_a_worker_that_keeps_growing_is_retired(make_project, way):
    project = make_project(hosts=1, forks=1)
    run = project.playbook(play(project, *[{"consume": {"keep": 100}}] * 4), **using(way)).expect(0)
    assert [job.lane for job in run.jobs] == ["persistent", "persistent", "retire", "persistent"]
    first, *_, last = pids = [job.pid for job in run.jobs]
    assert pids == [first, first, first, last]
    assert first != last
