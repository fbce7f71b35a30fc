"""One measured run of ansible-playbook, and the checks that make it count."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

from benches.errors import BenchError

ROOT = Path(__file__).absolute().parent.parent
WORKLOADS = ROOT / "benches" / "workloads"
TIMEOUT_SECONDS = 1800
JOB_START = re.compile(r"^ \[started ", re.MULTILINE)
RECAP = re.compile(r"^(\S+) +: (ok=.*?) *$", re.MULTILINE)


@dataclass(frozen=True)
class Playbook:
    workload: str
    hosts: int
    forks: int
    ssh: bool = True
    variables: dict = field(default_factory=dict)
    arguments: tuple = ()
    environment: dict = field(default_factory=dict)

    def setup_only(self) -> "Playbook":
        return replace(self, arguments=(*self.arguments, "--tags", "setup"))


@dataclass(frozen=True)
class Run:
    """Times are in seconds. `ssh_cpu` and `samples` are filled only in a run that was sampled."""

    wall: float
    cpu: float
    controller_cpu: float
    ssh_cpu: float
    samples: list
    jobs: int
    recap: dict
    lanes: dict | None

    @property
    def peak_megabytes(self) -> float:
        if not self.samples:
            raise BenchError("The run ended before its memory was sampled: use more --hosts.")
        return max(sample["pss"] for sample in self.samples) / 1e6


class Invocation:
    """A playbook on one side, with a folder for its output and for `run.sh`, which repeats it."""

    def __init__(self, lab, playbook: Playbook, side):
        self.lab, self.side = lab, side
        self.label = f"{playbook.workload}.yml on {side.name}"
        self.folder = Path(
            tempfile.mkdtemp(prefix=f"{playbook.workload.replace('/', '-')}-{side.name}-", dir=lab.folder)
        )
        self.output = self.folder / "output.txt"
        self.report = self.folder / "report.json"
        self.script = self.folder / "run.sh"
        self.scratch = Path(playbook.variables.get("scratch", lab.scratch))
        self.environment = lab.environment() | side.environment(self.report) | playbook.environment
        self.command = [
            str(Path(sys.executable).with_name("ansible-playbook")),
            str(WORKLOADS / f"{playbook.workload}.yml"),
            f"--inventory={lab.inventory(playbook.hosts, playbook.ssh)}",
            f"--forks={playbook.forks}",
            *([f"--extra-vars={json.dumps(playbook.variables)}"] if playbook.variables else []),
            *playbook.arguments,
        ]
        self._write_script()

    def _write_script(self):
        scratch = shlex.quote(str(self.scratch))
        settings = shlex.join(f"{name}={value}" for name, value in self.environment.items())
        self.script.write_text(
            "#!/bin/sh\n# Arguments go before the command: a profiler, or more NAME=value settings.\n"
            f"rm -rf {scratch} && mkdir {scratch}\n"
            f'exec env -i {settings} "$@" {shlex.join([sys.executable, *self.command])} </dev/null\n'
        )
        self.script.chmod(0o755)

    def measure(self, **sampling) -> Run:
        """`sampling` goes to `benches.meter.measure`."""
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir()
        request = {"command": self.command, "environment": self.environment, "output": str(self.output)}
        return measure(self.label, self.side, self.report, **request, **sampling)


def measure(label, side, report: Path, prefix=(), **request) -> Run:
    """`request` goes to `benches.meter.measure`, and `prefix` before the meter's own command."""
    meter = subprocess.run(
        [*prefix, sys.executable, "-m", "benches.meter"],
        input=json.dumps(request | {"timeout": TIMEOUT_SECONDS}),
        stdout=subprocess.PIPE,
        text=True,
        cwd=ROOT,
        check=False,
    )
    if meter.returncode:
        raise BenchError(f"{label} could not be measured: see the message above.")
    figures, output = json.loads(meter.stdout), Path(request["output"]).read_text(errors="replace")
    if status := figures.pop("status"):
        failure = max(output.find("fatal: "), 0) or max(len(output) - 3000, 0)
        raise BenchError(f"{label} ended with status {status}:\n{output[failure : failure + 3000]}")
    if survivors := figures.pop("survivors"):
        raise BenchError(f"{label} left processes running: {', '.join(survivors)}")
    jobs = len(JOB_START.findall(output))
    # A playbook's own environment may turn the report off.
    lanes = None if request["environment"].get("MYELIN_REPORT") == "" else _lanes(label, side, report, jobs)
    return Run(**figures, jobs=jobs, recap=dict(RECAP.findall(output)), lanes=lanes)


def _lanes(label, side, path, jobs) -> dict | None:
    if not side.process_model or not jobs:
        return None
    if not path.exists():
        raise BenchError(f"Myelin wrote no report for {label}: is it installed for {sys.executable}?")
    report = json.loads(path.read_text())
    if report["process_model"] != side.process_model or sum(report["jobs"].values()) != jobs:
        raise BenchError(f"{label} started {jobs} jobs, but Myelin's report says otherwise: {report}")
    if side.transport == "mitogen" and report["transport_fallbacks"] and not report["transports"]["mitogen"]:
        raise BenchError(f"No job of {label} went by Mitogen: {report['transport_fallbacks']}")
    return report["jobs"]
