import fcntl
import json
import signal

import psutil
import pytest

from tests.cli.agent.running import LONG_TASK, last_run, once, wait_until_ended
from tests.support.leftovers import is_running, title
from tests.support.run import wait_until

DEAF_CALLBACK = """
    import signal, time
    from ansible.plugins.callback import CallbackBase

    class CallbackModule(CallbackBase):
        CALLBACK_VERSION = 2.0
        CALLBACK_NAME = "deaf"

        def v2_playbook_on_start(self, playbook):
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            print("deaf now", flush=True)
            time.sleep(600)
"""


def test_runs_repeat_with_myelin_on_and_clean_up_after_themselves(folder, start_agent):
    folder.playbook("debug: {}")
    folder.env["MYELIN_REPORT"] = str(folder.path / "report.json")
    folder.env["ANSIBLE_LOCAL_TEMP"] = str(folder.path / "local")
    agent = start_agent("--interval", "1h", "--splay", "0.2")
    assert "unchanged" in agent.wait_for("run 1 ended")
    assert json.loads((folder.path / "report.json").read_text())["jobs"]["persistent"] == 1
    assert list((folder.path / "local").iterdir()) == []
    parent = psutil.Process(agent.process.pid)
    assert parent.children() == []
    descriptors = parent.num_fds()

    agent.run_now()
    agent.wait_for("run 2 ended")
    wait_until(lambda: parent.num_fds() <= descriptors, "descriptors to close", timeout=5)
    assert agent.stop() == 0
    assert "run 3" not in agent.output()


def test_interval_and_disable(folder, start_agent):
    folder.playbook("debug: {}")
    command = ("myelin", "agent", "--state-dir", "state")
    folder.run(*command, "--disable", "maintenance")
    agent = start_agent("--interval", "0.2")
    assert "maintenance" in agent.wait_for("run 3 skipped")
    assert not (folder.path / "state/last_run.json").exists()
    folder.run(*command, "--enable")
    agent.wait_for(": unchanged")
    assert agent.stop() == 0


def test_splay_delays_a_run_and_sigusr1_does_not_wait(folder, start_agent):
    agent = start_agent("--splay", "3650d", playbook=["--version"])
    agent.wait_for("started as process")
    with pytest.raises(AssertionError):
        wait_until(lambda: "run 1" in agent.output(), "the first run", timeout=0.5)
    agent.run_now()
    agent.wait_for("run 1 ended")


def test_each_run_sees_the_files_as_they_are_then(folder, start_agent):
    def release(name):
        folder.write(f"{name}/ansible.cfg", f"[defaults]\ninventory = {name}.ini\n")
        folder.write(f"{name}/{name}.ini", f"host_{name} ansible_connection=local\n")
        folder.write(
            f"{name}/filter_plugins/mine.py",
            f"class FilterModule:\n  def filters(self): return {{'mine': lambda _: 'filter_{name}'}}\n",
        )
        folder.write(
            f"{name}/site.yml",
            f"- {{hosts: all, gather_facts: false, tasks: [debug: {{msg: 'play_{name} {{{{ 0 | mine }}}}'}}]}}",
        )
        current.unlink(missing_ok=True)
        current.symlink_to(name)

    current = folder.path / "current"
    release("one")
    agent = start_agent(cwd=current)
    agent.wait_for("run 1 ended")
    assert list(last_run(folder)["recap"]) == ["host_one"]

    current.unlink()
    agent.run_now()
    assert "No such file" in agent.wait_for("run 2 ended")

    release("two")
    agent.run_now()
    agent.wait_for("run 3 ended")
    assert list(last_run(folder)["recap"]) == ["host_two"]
    assert "play_two filter_two" in agent.output()


def test_agent_goes_on_after_a_crash_and_a_failure_and_stops_on_sigterm(folder, start_agent):
    folder.playbook(LONG_TASK)
    agent = start_agent(playbook=["-e", "password=hunter2.yml", "site.yml"])
    task = agent.wait_for_long_task()
    assert title(agent.child()) == "myelin agent: run 1 site.yml"
    agent.child().kill()
    assert "killed by SIGKILL" in agent.wait_for("run 1 ended")
    assert last_run(folder)["outcome"] == "crashed"
    wait_until_ended(task)

    folder.playbook("fail: {}")
    agent.run_now()
    assert "1 of 1 hosts failed" in agent.wait_for("run 2 ended")

    folder.playbook(LONG_TASK)
    agent.run_now()
    task = agent.wait_for_long_task()
    assert agent.stop() == 0
    assert (last_run(folder)["outcome"], last_run(folder)["cause"]) == ("stopped", "the agent received SIGTERM")
    wait_until_ended(task)
    assert "hunter2" not in agent.output()


def test_agent_goes_on_after_a_timeout(folder, start_agent):
    folder.playbook(LONG_TASK)
    agent = start_agent("--timeout", "2")
    assert "timed_out (it exceeded --timeout of 2 s)" in agent.wait_for("run 1 ended")
    assert last_run(folder)["outcome"] == "timed_out"
    agent.run_now()
    agent.wait_for("run 2 started")
    assert agent.stop() == 0


@pytest.mark.parametrize(("options", "status"), [((), 0), (("--once",), 99)], ids=["forked", "once"])
@pytest.mark.long
def test_run_that_ignores_the_interrupt_is_killed(folder, start_agent, options, status):
    folder.playbook("debug: {}")
    folder.write("callback_plugins/deaf.py", DEAF_CALLBACK)
    agent = start_agent(*options)
    agent.wait_for("deaf now")
    assert agent.stop() == status
    assert last_run(folder)["outcome"] == "stopped"


def test_lock_names_its_holder_and_does_not_outlive_a_killed_agent(folder, start_agent):
    folder.playbook(LONG_TASK)
    first = start_agent()
    task = first.wait_for_long_task()
    run = first.child()

    refused = once(folder)
    assert refused.returncode == 1
    assert f"held by process {first.process.pid} on " in refused.stderr
    folder.playbook("debug: {}")
    second = start_agent()
    assert f"process {first.process.pid}" in second.wait_for("run 1 skipped")

    first.process.send_signal(signal.SIGKILL)
    wait_until_ended(run.pid)
    wait_until_ended(task)
    # A process shows as ended before its last thread has closed its files.
    with (folder.path / "state/lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
    second.run_now()
    assert "unchanged" in second.wait_for("run 2 ended")


@pytest.mark.parametrize("options", [(), ("--once",)], ids=["forked", "once"])
@pytest.mark.long
def test_daemons_stay_and_do_not_hold_the_lock(folder, start_agent, leftovers, options):
    leftovers.allow("async_wrapper")
    # The lookup's daemon is a bare fork, so close-on-exec does not take the lock from it.
    folder.write(
        "lookup_plugins/daemon.py",
        """
        import os, time
        from ansible.plugins.lookup import LookupBase

        class LookupModule(LookupBase):
            def run(self, terms, variables=None):
                if (middle := os.fork()) == 0:
                    os.setsid()
                    if daemon := os.fork():
                        with open(terms[0], "w") as file:
                            file.write(str(daemon))
                    else:
                        time.sleep(600)
                    os._exit(0)
                os.waitpid(middle, 0)
                return ["started"]
        """,
    )
    folder.playbook(
        f"{LONG_TASK}, async: 600, poll: 0", """debug: {msg: "{{ lookup('daemon', playbook_dir ~ '/fork.pid') }}"}"""
    )
    agent = start_agent(*options)
    assert "changed" in agent.wait_for(" ended after")
    daemons = [agent.wait_for_long_task(), int((folder.path / "fork.pid").read_text())]
    try:
        folder.playbook("debug: {}")
        assert once(folder).returncode == 0
        agent.stop()
        assert all(map(is_running, daemons))
    finally:
        for pid in filter(is_running, daemons):
            psutil.Process(pid).kill()


def test_parent_never_imports_ansible(folder):
    folder.playbook("debug: {}")
    result = folder.python("""
        import os, pathlib, signal, sys, threading, time
        from ansible_myelin._cli import main

        def stop_after_a_run():
            while not pathlib.Path("state/last_run.json").exists():
                time.sleep(0.05)
            os.kill(os.getpid(), signal.SIGTERM)

        threading.Thread(target=stop_after_a_run).start()
        sys.argv = "myelin agent --state-dir state -- site.yml".split()
        print(main(), "ansible" in sys.modules)
    """)
    assert last_run(folder)["outcome"] == "unchanged"
    assert result.stdout.splitlines()[-1] == "0 False"


def test_ssh_master_stays_for_the_next_run(folder, start_agent, leftovers, sshd):
    def masters():
        return {process.pid for process in leftovers.processes() if "[mux]" in title(process)}

    leftovers.adopt_orphans()
    folder.write("hosts", "h1")
    folder.write("host_vars/h1.json", json.dumps(sshd.host_vars("h1")))
    folder.env["ANSIBLE_SSH_CONTROL_PATH_DIR"] = str(leftovers.temp)
    folder.playbook("raw: 'true'")
    agent = start_agent()
    assert ": changed" in agent.wait_for("run 1 ended")
    (master,) = masters()
    agent.run_now()
    assert ": changed" in agent.wait_for("run 2 ended")
    assert agent.stop() == 0
    assert masters() == {master}
