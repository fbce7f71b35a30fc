"""When a resource runs out, the run goes on with less, or says why it cannot. No job is dropped."""

import os
import pwd
import resource
import shutil
import subprocess

import psutil
import pytest

from tests.reliability.tools import WAYS, across, limit, linux_only, play, unwrapped, using
from tests.support.project import BIN

UNTHREADED = [way for way in WAYS if "threading" not in way]
READ_ONLY_SHM = 'mount -t tmpfs -o ro none /dev/shm && exec "$@"'


def run_unprivileged(project, tmp_path, site, way, **how):
    """The limit on processes does not bind root, which therefore becomes nobody, still able to read Python."""
    if os.getuid():
        return project.playbook(site, **using(way), **how)
    if not shutil.which("setpriv"):
        pytest.skip("needs setpriv")
    user = pwd.getpwnam("nobody")
    options = [f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups", "--securebits=+no_setuid_fixup"]
    options += ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    if subprocess.run(["setpriv", *options, "true"], capture_output=True).returncode:
        pytest.skip("this root may not pass on its right to read files")
    hand_over = f'chown -R {user.pw_uid} "$0" && exec setpriv "$@"'
    command = (tmp_path, *options, BIN / "ansible-playbook", site)
    return project.run("/bin/sh", "-c", hand_over, *command, **using(way, HOME=project.home), **how)


@across("forking-linear", "pool-mitogen_linear")
def test_too_few_descriptors_mean_fewer_workers_and_one_warning(make_project, way):
    project = make_project(hosts=40, forks=40)
    site = play(project, {"debug": {"msg": "{{ lookup('pipe', 'sleep 0.5') }}"}})
    run = project.playbook(site, preexec_fn=limit(resource.RLIMIT_NOFILE, 96), **using(way)).expect(0)
    assert run.total("ok") == 40
    if "threading" not in way:
        assert len(run.warnings) == 1
        assert "96 open files (ulimit -n)" in unwrapped(run.stderr)


@across()
def test_the_logic_workload_under_a_low_descriptor_limit(make_project, way):
    project = make_project(hosts=40, forks=40)
    run = project.playbook("logic.yml", preexec_fn=limit(resource.RLIMIT_NOFILE, 96), **using(way)).expect(0)
    assert (run.total("ok"), run.total("skipped")) == (640, 200)
    assert len(run.warnings) == (0 if "threading" in way else 1)


@across("pool-mitogen_linear")
def test_descriptors_above_1024_work(make_project, way):
    if 0 <= resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 2048:
        pytest.skip("the hard limit on open files is too low")
    project = make_project(hosts=2)
    take = {"name": "Take 1100 descriptors", "debug": {}}
    # The mux that replaces this one is forked with every low number taken.
    kill = {"debug": {"msg": "{{ lookup('pipe', 'kill -9 $(cat .ansible-mux.pid)') }}"}, "when": "number == 1"}
    play(project, take, *([kill] if "mitogen" in way else [])).rename(project.folder / "first.yml")
    site = play(project, {"name": "Work", "command": "true"})
    run = project.playbook("first.yml", site, **using(way, MITOGEN_SAVE_PIDS=1)).expect(0)
    assert sorted(run.results("Work")) == project.hosts


@linux_only
@across("pool-linear", among=UNTHREADED)
def test_a_failed_fork_means_fewer_workers_and_one_warning(make_project, tmp_path, way):
    project = make_project(hosts=12, forks=12)
    wait = {"name": "Room for 9 processes", "consume": {"seconds": 0.5}}
    run = run_unprivileged(project, tmp_path, play(project, wait), way).expect(0)
    assert run.total("ok") == 12
    assert len(run.warnings) == 1
    assert "ulimit -u" in unwrapped(run.stderr)


@linux_only
@across("forking-linear")
def test_no_worker_at_all_is_an_error(project, tmp_path, way):
    site = play(project, {"name": "Room for 0 processes", "debug": {}})
    run = run_unprivileged(project, tmp_path, site, way).expect(1)
    assert "cannot start any worker" in unwrapped(run.stderr)
    assert "ulimit -u" in unwrapped(run.stderr)
    assert "Traceback" not in run.output


@linux_only
@across("threading-linear", among=[way for way in WAYS if "threading" in way])
def test_a_thread_that_cannot_start_drops_no_job(make_project, tmp_path, way):
    project = make_project(hosts=12, forks=12)
    slow = {"name": "Room for 9 processes", "assert": {"that": "range(1000) | product(range(200)) | length > 0"}}
    run = run_unprivileged(project, tmp_path, play(project, slow), way).expect(0)
    assert run.total("ok") == 12


@across("pool-mitogen_linear")
def test_a_tmpdir_of_any_length_works(make_project, way):
    project = make_project(hosts=2)
    temp = project.temp / ("t" * 120)
    temp.mkdir()
    site = play(project, {"ping": {}}, {"group_by": {"key": "late"}})
    run = project.run("myelin", "playbook", "logic.yml", site, **using(way, TMPDIR=temp)).expect(0)
    assert run.total("ok") == 36
    assert list(temp.iterdir()) == []


@linux_only
@across("pool-linear")
def test_a_read_only_dev_shm_works(make_project, way):
    isolate = ["--mount", "--propagation=private", *(["--map-root-user"] if os.getuid() else [])]
    isolate += ["sh", "-c", READ_ONLY_SHM, "sh"]
    unshare = shutil.which("unshare")
    if not unshare or subprocess.run([unshare, *isolate, "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    project = make_project(hosts=2)
    site = play(project, {"command": "test ! -w /dev/shm"})
    run = project.run(unshare, *isolate, BIN / "myelin", "playbook", "logic.yml", site, **using(way)).expect(0)
    assert run.total("ok") == 34


@linux_only
@across("forking-linear", "threading-mitogen_linear")
def test_no_command_inherits_a_descriptor(make_project, way):
    project = make_project(hosts=2)
    listing = "ls -l /proc/self/fd/"
    site = play(
        project,
        {"name": "Raw", "raw": listing},
        {"name": "Module", "command": listing},
        # Python closes descriptors for the commands that it starts, unless they go through os.system.
        {"name": "System", "consume": {"system": listing + " > {{ scratch }}/{{ inventory_hostname }}"}},
    )
    run = project.playbook(site, **using(way)).expect(0)
    listings = [result["stdout"] for task in ("Raw", "Module") for result in run.results(task).values()]
    listings += [(project.scratch / host).read_text() for host in project.hosts]
    assert len(listings) == 6
    for text in listings:
        links = [line.split(" -> ") for line in text.splitlines() if " -> " in line]
        assert [target for name, target in links if int(name.split()[-1]) > 2 and not target.endswith("/fd")] == []
        assert len(links) >= 3


@across("threading-linear")
def test_commands_under_a_low_descriptor_limit(make_project, way):
    project = make_project(hosts=60, forks=60)
    site = play(project, {"raw": "sleep 2" if "mitogen" not in way else "true"})
    run = project.playbook(site, preexec_fn=limit(resource.RLIMIT_NOFILE, 128), **using(way)).expect(0)
    assert run.total("ok") == 60
    assert len(run.warnings) == 1 or ("mitogen" in way and run.warnings == [])


@linux_only
@across("threading-linear")
def test_commands_under_a_limit_on_address_space(make_project, way):
    project = make_project(hosts=24, forks=24)
    site = play(project, {"raw": "sleep 1"})
    run = project.playbook(site, preexec_fn=limit(resource.RLIMIT_AS, 400_000 << 10), **using(way)).expect(0)
    assert run.total("ok") == 24
    assert len(run.warnings) == ("threading" in way)
    assert ("ulimit -v" in unwrapped(run.stderr)) == ("threading" in way)


@linux_only
@across()
def test_commands_under_a_limit_on_processes(make_project, tmp_path, way):
    project = make_project(hosts=24, forks=24)
    user = os.getuid() or pwd.getpwnam("nobody").pw_uid
    processes = psutil.process_iter(["uids", "num_threads"])
    used = sum(each.info["num_threads"] or 0 for each in processes if each.info["uids"].real == user)
    site = play(project, {"shell": "sleep 1 | cat"})
    run = run_unprivileged(project, tmp_path, site, way, preexec_fn=limit(resource.RLIMIT_NPROC, used + 60)).expect(0)
    assert run.total("ok") == 24
    assert len(run.warnings) == 1
    assert "ulimit -u" in unwrapped(run.stderr)


CONTROLLER = {"controller": "{{ lookup('file', '/proc/self/stat').rpartition(')')[2].split()[1] }}"}


@linux_only
@across("pool-linear", among=[way for way in WAYS if "mitogen" not in way])
def test_the_limit_on_open_files_is_raised_only_as_far_as_needed(make_project, way):
    if 0 <= resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 4096:
        pytest.skip("the hard limit on open files is too low")
    project = make_project(hosts=4, forks=1000)
    site = play(
        project,
        {"name": "Ask", "raw": "awk '/open files/ {print $4}' /proc/{{ controller }}/limits", "vars": CONTROLLER},
    )
    for soft, allowed in ((256, [256]), (48, range(49, 200))):
        run = project.playbook(site, preexec_fn=limit(resource.RLIMIT_NOFILE, soft, 4096), **using(way)).expect(0)
        assert [int(result["stdout"]) in allowed for result in run.results("Ask").values()] == [True] * 4
        assert run.warnings == []


@linux_only
@across("pool-linear", among=[way for way in WAYS if "forking" not in way])
def test_workers_share_one_budget_for_memory(make_project, way):
    project = make_project(hosts=4, forks=4)
    run = project.playbook(play(project, {"consume": {"keep": 150, "seconds": 1}}), **using(way)).expect(0)
    assert run.total("ok") == 4
    assert 1 <= run.report["workers_replaced"]["memory"] <= 3
