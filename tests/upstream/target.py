"""One run of one target, on a fresh copy of it and cut off from the network."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tests.support.project import BIN, NOT_INHERITED
from tests.upstream import source

# With process ids of its own, a target sees no stranger's process, and none of its own outlives it.
ISOLATED = [
    "unshare",
    *(["--map-root-user"] if os.geteuid() else []),
    *("--net", "--pid", "--mount-proc", "--fork", "--kill-child"),
    *("sh", "-c", 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && "$@"; exit $?', "sh"),
]

# What the targets expect of ansible-test.
EXPECTED = {
    "ANSIBLE_DEPRECATION_WARNINGS": "false",
    "ANSIBLE_DEVEL_WARNING": "false",
    "ANSIBLE_FORCE_COLOR": "false",
    "ANSIBLE_FORCE_HANDLERS": "true",
    "ANSIBLE_HOST_KEY_CHECKING": "false",
    "ANSIBLE_HOST_PATTERN_MISMATCH": "error",
    "ANSIBLE_INVENTORY": os.devnull,
    "ANSIBLE_LIBRARY": os.devnull,
    "ANSIBLE_RETRY_FILES_ENABLED": "false",
    "ANSIBLE_WORKER_SHUTDOWN_POLL_COUNT": "100",
    "ANSIBLE_WORKER_SHUTDOWN_POLL_DELAY": "0.1",
    "LC_ALL": "C.UTF-8",
    "PAGER": "cat",
}


@dataclass(frozen=True)
class Outcome:
    # None after a timeout.
    exit_code: int | None
    seconds: float
    jobs: Counter
    log: Path

    def __str__(self):
        lanes = ", ".join(f"{count} {lane}" for lane, count in self.jobs.most_common()) or "no"
        text = f"{lanes} jobs in {self.seconds:.0f} s"
        ending = "timed out" if self.exit_code is None else f"exit code {self.exit_code}"
        return text if self.exit_code == 0 else f"{text}, {ending}, see {self.log}"


def check_isolation():
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode:
        sys.exit("The targets run only in namespaces of their own. That needs unshare, ip and the right to use them.")


def run(targets, name, model, timeout):
    """`model` is None for stock Ansible."""
    folder = source.FOLDER / "runs" / f"{name}-{model or 'stock'}"
    shutil.rmtree(folder, ignore_errors=True)
    for each in ("bin", "home", "output", "traces"):
        (folder / each).mkdir(parents=True)
    for each in (name, "test_utils"):
        if (targets / each).exists():
            shutil.copytree(targets / each, folder / "targets" / each, symlinks=True)
    (folder / "ansible.cfg").touch()
    (folder / "inventory").write_text(
        "[testgroup]\ntesthost ansible_connection=local ansible_pipelining=yes "
        f"ansible_python_interpreter={shlex.quote(sys.executable)}\n"
    )
    _write_programs(folder, model)
    command, start = _command(folder, name)
    began = time.monotonic()
    # The checkout's path can be too long for a socket.
    with tempfile.TemporaryDirectory(dir="/tmp") as temp, open(folder / "log", "w") as log:
        try:
            exit_code = subprocess.run(
                [*ISOLATED, *command],
                cwd=start,
                env=_environment(folder, model, temp),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                timeout=timeout,
            ).returncode
        except subprocess.TimeoutExpired:
            exit_code = None
    return Outcome(exit_code, time.monotonic() - began, _jobs(folder / "traces"), folder / "log")


def _write_programs(folder, model):
    # Two targets make a virtualenv only to install pexpect, which is here already.
    scripts = {"virtualenv.sh": ":", "pip": '[ "$1" = install ] && [ $# = 2 ] && [ "${2%%[=<>]*}" = pexpect ]'}
    if model:
        wrapper = [sys.executable, "-P", Path(__file__).with_name("switched_on.py"), folder / "traces"]
        for program in ("ansible", "ansible-playbook"):
            scripts[program] = f'exec {shlex.join(map(str, [*wrapper, BIN / program]))} "$@"'
    for program, line in scripts.items():
        (folder / "bin" / program).write_text(f"#!/bin/sh\n{line}\n")
        (folder / "bin" / program).chmod(0o755)


def _command(folder, name):
    """The command and where it starts. A target is a script or else a role."""
    own = folder / "targets" / name
    if (own / "runme.sh").exists():
        return ["bash", "runme.sh"], own
    play = {
        "hosts": "testhost",
        "gather_facts": "gather_facts/no" not in (own / "aliases").read_text(),
        "vars": {"output_dir": str(folder / "output")},
        "roles": [str(own)],
    }
    (folder / "role.yml").write_text(json.dumps([play]))
    return ["ansible-playbook", "role.yml", "-i", "inventory"], folder


def _environment(folder, model, temp):
    values = {name: value for name, value in os.environ.items() if not name.startswith(NOT_INHERITED)}
    values |= EXPECTED | {
        "ANSIBLE_CONFIG": folder / "ansible.cfg",
        "ANSIBLE_REMOTE_TEMP": f"{temp}/remote",
        "ANSIBLE_SSH_CONTROL_PATH_DIR": f"{temp}/cp",
        "HOME": folder / "home",
        "INVENTORY_PATH": folder / "inventory",
        "OUTPUT_DIR": folder / "output",
        "PATH": os.pathsep.join([str(folder / "bin"), str(BIN), os.environ["PATH"]]),
        "TMPDIR": temp,
    }
    if model:
        values |= {"MYELIN_PROCESS_MODEL": model, "MYELIN_REQUIRED": "true"}
    return {name: str(value) for name, value in values.items()}


def _jobs(traces):
    events = (event for trace in traces.iterdir() for event in json.loads(trace.read_text() or "[]"))
    return Counter(event["args"]["lane"] for event in events if event["ph"] == "X")
