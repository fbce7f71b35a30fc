"""The agent under systemd and in a container, and `run_in_fork` in a program with threads."""

import os
import re
import signal
import subprocess

import psutil
import pytest

from tests.cli.agent.running import LONG_TASK, last_run
from tests.cli.agent.test_docs import example
from tests.cli.folder import BIN
from tests.reliability.tools import unshare_pids
from tests.support.run import read, wait_until


@pytest.fixture
def start_command(folder):
    processes = []

    def start(*command, **how):
        with (folder.path / "log").open("w") as log:
            processes.append(subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **how))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


def await_log(folder, text):
    log = folder.path / "log"
    wait_until(lambda: text in read(log), repr(text), explain=lambda: read(log))


def test_the_manuals_unit_follows_a_link_from_a_bare_environment(folder, start_command):
    unit, current = example("ini"), folder.path / "current"
    (directory,) = re.findall(r"^WorkingDirectory=(.*)", unit, re.M)
    env = dict(re.findall(r"^Environment=(\w+)=(.*)", unit.replace(directory, str(current)), re.M))
    env |= {"PATH": "/usr/bin:/bin", "ANSIBLE_HOME": str(folder.path / "home")}
    for name in ("old", "new"):
        folder.write(
            f"{name}/site.yml", f"[{{hosts: localhost, gather_facts: false, tasks: [debug: {{msg: is_{name}}}]}}]"
        )
    current.symlink_to("old")
    state = folder.path / "state"
    agent = start_command(BIN / "myelin", "agent", "--state-dir", state, "--", "site.yml", cwd=current, env=env)
    await_log(folder, "run 1 ended")
    current.unlink()
    current.symlink_to("new")
    agent.send_signal(signal.SIGUSR1)
    await_log(folder, "run 2 ended")
    assert re.findall(r"is_\w+", read(folder.path / "log")) == ["is_old", "is_new"]
    agent.terminate()
    assert agent.wait(30) == 0


def test_as_first_process_it_reaps_during_and_between_runs_and_stops(folder, start_command):
    daemon = 'raw: "setsid sleep 600 >/dev/null 2>&1 </dev/null &"'
    folder.playbook(daemon, daemon, LONG_TASK)
    command = BIN / "myelin", "agent", "--state-dir", "state", "--", "site.yml"
    outer = start_command(*unshare_pids(), *command, cwd=folder.path, env=folder.env)
    wait_until((folder.path / "task.pid").exists, "the task")
    (agent,) = psutil.Process(outer.pid).children()
    first, second = (child for child in agent.children() if child.name() == "sleep")
    first.kill()
    wait_until(lambda: not first.is_running(), "the first to be reaped", 10)

    (task,) = (each for each in agent.children(recursive=True) if each.name() == "sleep" and each != second)
    task.kill()
    await_log(folder, "run 1 ended")
    assert last_run(folder)["outcome"] == "failed"
    second.kill()
    wait_until(lambda: not agent.children(), "the second to be reaped", 10)
    os.kill(agent.pid, signal.SIGTERM)
    assert outer.wait(30) == 0


def test_a_run_ends_as_ansible_playbook_does(folder, start_agent):
    folder.write(
        "callback_plugins/audit.py",
        """
        import gzip, logging, logging.handlers, multiprocessing.util, os
        from ansible.plugins.callback import CallbackBase

        NAME = os.environ["AUDIT"]
        FILE, PACKED = open(f"{NAME}.file", "w"), gzip.open(f"{NAME}.gz", "wt")
        LOG = logging.getLogger("audit")
        LOG.addHandler(logging.handlers.MemoryHandler(100, target=logging.FileHandler(f"{NAME}.log")))
        multiprocessing.util.Finalize(None, os.mkdir, (f"{NAME}.finalizer",), exitpriority=0)

        class CallbackModule(CallbackBase):
            CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "aggregate", "audit"

            def v2_runner_on_ok(self, result):
                FILE.write("ok")
                PACKED.write("ok")
                LOG.warning("ok")
        """,
    )
    folder.playbook("debug: {}")
    assert folder.run("ansible-playbook", "site.yml", env={"AUDIT": "stock"}).returncode == 0
    folder.env["AUDIT"] = "agent"
    agent = start_agent()
    agent.wait_for("run 1 ended")
    stock, own = (
        {path.suffix: path.is_dir() or path.stat().st_size for path in folder.path.glob(f"{name}.*")}
        for name in ("stock", "agent")
    )
    assert own == stock
    assert own[".file"] and own[".log"] and own[".finalizer"]


def test_run_in_fork_while_another_thread_is_writing_the_log(folder):
    result = folder.python("""
        import io, logging, os, sys, threading
        from ansible_myelin import run_in_fork

        class Stuck(io.FileIO):
            def write(self, data):
                if threading.current_thread() is not threading.main_thread():
                    writing.set()
                    threading.Event().wait()
                return super().write(data)

        writing = threading.Event()
        stream = io.TextIOWrapper(io.BufferedWriter(Stuck("service.log", "w")))
        handler = logging.StreamHandler(stream)
        # Only the children log through it. The caller would wait for the thread.
        handler.addFilter(lambda record, caller=os.getpid(): record.process != caller)
        logging.basicConfig(level="DEBUG", handlers=[handler], format="%(message)s")
        threading.Thread(target=lambda: print("the caller's", file=stream, flush=True), daemon=True).start()
        writing.wait()
        print(run_in_fork(lambda: logging.info("the child's") or 7, timeout=10), flush=True)
        os._exit(0)
    """)
    assert result.stdout == "7\n", result.stderr
    assert read(folder.path / "service.log") == "the child's\n"


def test_run_in_fork_flushes_the_childs_files_and_logs_and_not_the_callers(folder):
    result = folder.python("""
        import logging, logging.handlers
        from ansible_myelin import run_in_fork

        kept = []

        def write(who):
            kept.append(open(f"{who}.file", "a"))
            kept[-1].write(who)
            log = logging.getLogger(who)
            log.addHandler(logging.handlers.MemoryHandler(100, target=logging.FileHandler(f"{who}.log")))
            log.warning(who)

        write("caller")
        run_in_fork(lambda: write("child"))
    """)
    assert result.returncode == 0, result.stderr
    for who in ("caller", "child"):
        assert (read(folder.path / f"{who}.file"), read(folder.path / f"{who}.log")) == (who, f"{who}\n")
