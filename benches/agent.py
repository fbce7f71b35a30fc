"""Measures the agent: its parent's memory over many large runs, and a pass's start-up against a cold start."""

import argparse
import contextlib
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benches.errors import BenchError

BIN = Path(sys.executable).parent
MEGABYTE = 1024 * 1024
ALLOWED_GROWTH_MEGABYTES = 5
PLAYBOOK = "- {hosts: all, gather_facts: false, tasks: [debug: {}]}\n"
ARGUMENTS = ["-i", "localhost,", "-c", "local", "site.yml"]
# A callback runs in the controller, which is the process whose memory a long-lived service would keep.
PROBE = """
import json, pathlib, resource, sys, time
from ansible.plugins.callback import CallbackBase

class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_NAME = "probe"

    def v2_playbook_on_task_start(self, task, is_conditional):
        now = time.time()
        self.ballast = [b"x" * 2**20 for _ in range(int(pathlib.Path("megabytes").read_text()))]
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        pathlib.Path("probe.json").write_text(json.dumps({"first_task": now, "peak_bytes": peak}))
"""


class Bench:
    def __init__(self, folder):
        self.folder = folder
        (folder / "callback_plugins").mkdir()
        (folder / "callback_plugins/probe.py").write_text(PROBE)
        (folder / "site.yml").write_text(PLAYBOOK)
        (folder / "ansible.cfg").touch()
        self.allocate(0)
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith(("ANSIBLE_", "MYELIN_", "PYTHON"))
        }
        environment = inherited | {"ANSIBLE_HOME": str(folder / "home"), "MYELIN_REQUIRED": "true"}
        self.how = {"cwd": folder, "env": environment, "stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}

    def allocate(self, megabytes):
        (self.folder / "megabytes").write_text(str(megabytes))

    def take_probe(self):
        file = self.folder / "probe.json"
        figures = json.loads(file.read_text())
        file.unlink()
        return figures

    @contextlib.contextmanager
    def agent(self):
        # So long a splay leaves it to SIGUSR1 to start each run.
        command = [BIN / "myelin", "agent", "--splay", "3650d", "--timeout", "5m", "--state-dir", "state", "--"]
        with subprocess.Popen([*command, *ARGUMENTS], stderr=subprocess.PIPE, text=True, **self.how) as agent:
            try:
                read_until(agent, "started as process")
                yield agent
            finally:
                agent.terminate()

    def run_pass(self, agent):
        agent.send_signal(signal.SIGUSR1)
        if ": unchanged" not in (line := read_until(agent, " ended after ")):
            raise BenchError(line)

    def seconds_to_first_task(self, run):
        start = time.time()
        run()
        return self.take_probe()["first_task"] - start


def read_until(agent, text):
    seen = []
    for line in agent.stderr:
        if text in line:
            return line
        seen.append(line)
    raise BenchError(f"The agent ended early:\n{''.join(seen)}")


def measure_memory(bench, runs, megabytes):
    """Prints the table, and gives the parent's growth in megabytes."""
    bench.allocate(megabytes)
    peaks = []
    with bench.agent() as agent:
        parent = psutil.Process(agent.pid)
        before = parent.memory_info().rss / MEGABYTE
        for _ in range(runs):
            bench.run_pass(agent)
            peaks.append(bench.take_probe()["peak_bytes"] / MEGABYTE)
        after = parent.memory_info().rss / MEGABYTE
    if min(peaks) < megabytes:
        raise BenchError(f"A run reached only {min(peaks):.0f} MB of the {megabytes} MB that it was to allocate.")
    print(f"| Resident memory, {runs} runs that each allocate {megabytes} MB | MB |\n|---|---:|")
    print(f"| A run's peak, median | {statistics.median(peaks):.1f} |")
    print(f"| The agent before its first run | {before:.1f} |\n| The agent after its last | {after:.1f} |\n")
    return after - before


def measure_start(bench, repeats):
    bench.allocate(0)
    with bench.agent() as agent:
        sides = {
            "ansible-playbook": lambda: subprocess.run([BIN / "ansible-playbook", *ARGUMENTS], check=True, **bench.how),
            "myelin playbook": lambda: subprocess.run(
                [BIN / "myelin", "playbook", *ARGUMENTS], check=True, **bench.how
            ),
            "a pass of the agent": lambda: bench.run_pass(agent),
        }
        # The first round only fills the caches.
        rounds = [{name: bench.seconds_to_first_task(run) for name, run in sides.items()} for _ in range(repeats + 1)]
    samples = {name: [1000 * times[name] for times in rounds[1:]] for name in sides}
    cold = statistics.median(samples["ansible-playbook"])
    print(f"| Time to the first task, {repeats} repeats | Median ms | Range | Of ansible-playbook's |")
    print("|---|---:|---:|---:|")
    for name, times in samples.items():
        median = statistics.median(times)
        print(f"| {name} | {median:.0f} | {min(times):.0f}-{max(times):.0f} | {median / cold:.2f} |")


def main():
    parser = argparse.ArgumentParser(prog="python -m benches.agent", description=__doc__)
    parser.add_argument("--runs", type=int, default=50, help="runs in the memory test (default: %(default)s)")
    parser.add_argument("--megabytes", type=int, default=300, help="what each allocates (default: %(default)s)")
    parser.add_argument("--repeats", type=int, default=9, help="start-ups timed for each side (default: %(default)s)")
    options = parser.parse_args()
    if min(vars(options).values()) < 1:
        parser.error("each number must be 1 or more")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        growth = measure_memory(bench, options.runs, options.megabytes)
        measure_start(bench, options.repeats)
    if growth > ALLOWED_GROWTH_MEGABYTES:
        raise BenchError(f"The agent grew by {growth:.1f} MB, more than the {ALLOWED_GROWTH_MEGABYTES} MB allowed.")


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(str(error))
