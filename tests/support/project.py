"""A scratch Ansible project, and the ways to run it on stock Ansible or on Myelin."""

import importlib.util
import itertools
import json
import os
import shutil
import subprocess
import sys
import textwrap
from importlib.metadata import version
from pathlib import Path

import pexpect
import pytest

from tests.support.run import Run, Running, read

RELEASE = tuple(map(int, version("ansible-core").split(".")[:2]))
MODELS = ("pool", "forking", "threading")
BIN = Path(sys.executable).parent
REPOSITORY = Path(__file__).parents[2]
CALLBACKS = Path(__file__).parent / "callback_plugins"
# The recorder changes nothing. Saying so lets the controller take the paths that it takes with built-in callbacks.
CONFIG = "[defaults]\n[myelin]\ntrusted_plugins = recorder\n"
NOT_INHERITED = ("ANSIBLE_", "MYELIN_", "MITOGEN_", "PYTEST_", "SSH_")


def mitogen_strategies():
    return Path(importlib.util.find_spec("ansible_mitogen").origin).parent / "plugins" / "strategy"


class Project:
    """Hosts h1..hN, each with `number` and `scratch`, reached locally or through `sshd`.

    Every way to run takes these keywords:
      model    None for stock Ansible, or one of MODELS
      mitogen  make Mitogen's strategies available, and mitogen_linear the default
      env      more environment variables; a value of None removes one
    """

    def __init__(self, folder, temp, hosts=6, forks=2, sshd=None):
        self.folder = folder / "project"
        self.scratch = folder / "scratch"
        self.home = folder / "home"
        self.temp = temp
        self.hosts = [f"h{number}" for number in range(1, hosts + 1)]
        self._runs = (folder / f"run{number}" for number in itertools.count(1))
        for each in (self.folder, self.scratch, self.home):
            each.mkdir(parents=True)
        self.env = {
            "ANSIBLE_CONFIG": self.write("ansible.cfg", CONFIG),
            "ANSIBLE_HOME": self.home,
            "ANSIBLE_INVENTORY": self.write("inventory.json", json.dumps(self._inventory(sshd))),
            "ANSIBLE_FORKS": forks,
            "ANSIBLE_PIPELINING": True,
            "ANSIBLE_NOCOLOR": True,
            "ANSIBLE_LOCAL_TEMP": self.home / "tmp",
            "ANSIBLE_REMOTE_TEMP": self.home / "remote",
            "ANSIBLE_ASYNC_DIR": self.home / "async",
            "ANSIBLE_SSH_CONTROL_PATH_DIR": temp / "cp",
            "ANSIBLE_PERSISTENT_CONTROL_PATH_DIR": temp / "pc",
            "ANSIBLE_CALLBACK_PLUGINS": CALLBACKS,
            "ANSIBLE_LOAD_CALLBACK_PLUGINS": True,
            "LC_ALL": "C.UTF-8",
            "TMPDIR": temp,
        }

    def _inventory(self, sshd):
        hosts = {
            name: {"number": number, **(sshd.host_vars(name) if sshd else {"ansible_connection": "local"})}
            for number, name in enumerate(self.hosts, 1)
        }
        shared = {"scratch": str(self.scratch), "ansible_python_interpreter": sys.executable}
        return {"all": {"hosts": hosts, "vars": shared}}

    def write(self, name, text):
        """Write dedented text to a file of the project, and return its path."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def copy(self, *sources):
        """Copy files, and the contents of folders, into the project."""
        for source in sources:
            if source.is_dir():
                shutil.copytree(source, self.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
            else:
                shutil.copy(source, self.folder)

    def playbook(self, *args, **how):
        return self.run("ansible-playbook", *args, **how)

    def run(self, program, *args, timeout=150, **how):
        return self.start(program, *args, **how).wait(timeout)

    def start(self, program, *args, stdin="", preexec_fn=None, **how):
        """Start a program that is installed beside this Python, or one given by its absolute path."""
        folder, env = self._prepare(program, **how)
        (folder / "stdin").write_text(stdin)
        with (
            open(folder / "stdin") as source,
            open(folder / "stdout", "w") as stdout,
            open(folder / "stderr", "w") as stderr,
        ):
            process = subprocess.Popen(
                [BIN / program, *map(str, args)],
                cwd=self.folder,
                env=env,
                stdin=source,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
                preexec_fn=preexec_fn,
            )
        return Running(folder, process)

    def converse(self, dialogue, program, *args, timeout=60, **how):
        """Run a program on a real terminal. `dialogue` is pairs of the text to await and the keys to press."""
        folder, env = self._prepare(program, **how)
        with open(folder / "stdout", "w") as log:
            terminal = pexpect.spawn(
                str(BIN / program), list(map(str, args)), cwd=self.folder, env=env, encoding="utf-8", timeout=timeout
            )
            terminal.logfile_read = log
            # Ansible prints a prompt and then discards what was typed so far.
            terminal.delaybeforesend = 0.5
            try:
                for prompt, keys in dialogue:
                    terminal.expect_exact(prompt)
                    terminal.send(keys)
                terminal.expect(pexpect.EOF)
                terminal.wait()
            finally:
                terminal.close(force=True)
        return Run(folder, -terminal.signalstatus if terminal.signalstatus else terminal.exitstatus)

    def audit_findings(self):
        """What the audit has logged in any run, if the tests themselves run under `_MYELIN_AUDIT`."""
        logs = sorted(self.folder.parent.glob("run*/audit.log"))
        return [f"{log.parent}: {line}" for log in logs for line in dict.fromkeys(read(log).splitlines())]

    def _prepare(self, program, model=None, mitogen=False, env=None):
        folder = next(self._runs)
        folder.mkdir()
        values = {name: value for name, value in os.environ.items() if not name.startswith(NOT_INHERITED)}
        values |= {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "RECORDER_FILE": folder / "events.jsonl"}
        if values.get("_MYELIN_AUDIT"):
            values["_MYELIN_AUDIT_LOG"] = folder / "audit.log"
        if mitogen:
            if importlib.util.find_spec("mitogen") is None:
                pytest.skip("Mitogen is not installed")
            values |= {"ANSIBLE_STRATEGY_PLUGINS": mitogen_strategies(), "ANSIBLE_STRATEGY": "mitogen_linear"}
        if model:
            values |= {
                "MYELIN_PROCESS_MODEL": model,
                "MYELIN_REQUIRED": True,
                "MYELIN_REPORT": folder / "report.json",
                "MYELIN_TRACE": folder / "trace.json",
            }
            # The launcher has to switch Myelin on by itself.
            if program != "myelin":
                values["ANSIBLE_CALLBACKS_ENABLED"] = "myelin.core.accelerate"
        values |= self.env | (env or {})
        if values.get("_MYELIN_AUDIT"):
            values["_MYELIN_AUDIT"] = REPOSITORY / "tests"
        return folder, {name: str(value) for name, value in values.items() if value is not None}
