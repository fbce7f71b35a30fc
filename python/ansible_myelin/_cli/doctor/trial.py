"""One real task through the pool, on this machine, under the user's configuration."""

import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from ansible_myelin._cli.doctor.finding import Finding

SWITCH = "myelin.core.accelerate"
_PATIENCE_SECONDS = 120
_LINES_OF_OUTPUT = 8
_PLAY = {
    "hosts": "localhost",
    "connection": "local",
    "become": False,
    "gather_facts": False,
    "vars": {"ansible_python_interpreter": sys.executable},
    "tasks": [{"ansible.builtin.ping": None}],
}


def run() -> Finding:
    with tempfile.TemporaryDirectory(prefix="myelin-") as name:
        folder = Path(name)
        playbook, report, output = folder / "doctor.yml", folder / "report.json", folder / "output"
        playbook.write_text(json.dumps([_PLAY], ensure_ascii=False), encoding="utf-8")
        try:
            # A file, since a process left holding a pipe would keep us waiting.
            with output.open("wb") as sink:
                status = subprocess.run(
                    [sys.executable, "-P", "-m", "ansible.cli.playbook", "-i", "localhost,", playbook],
                    env=_environment(folder, report),
                    stdin=subprocess.DEVNULL,
                    stdout=sink,
                    stderr=sink,
                    timeout=_PATIENCE_SECONDS,
                ).returncode
        except subprocess.TimeoutExpired:
            return _failure(f"did not finish in {_PATIENCE_SECONDS} s", output)
        if status != 0:
            return _failure(f"failed with status {status}", output)
        if not report.exists():
            return Finding(
                "task",
                "error",
                f"a ping on localhost ran without Myelin: Ansible did not load {SWITCH}",
                "under [defaults] in ansible.cfg, set: collections_scan_sys_path = true",
            )
        figures = json.loads(report.read_text(encoding="utf-8"))
        lanes = [lane for lane, jobs in figures["jobs"].items() if jobs]
        if not lanes:
            return _failure("did not go through Myelin's pool", output)
    model = figures["process_model"]
    if unvetted := ", ".join(figures["unvetted_plugins"]):
        return Finding(
            "task",
            "warning",
            f"a ping on localhost ran in the {lanes[0]} lane, where no worker is reused, because of: {unvetted}",
            f"if they keep no state between tasks, add under [myelin] in ansible.cfg: trusted_plugins = {unvetted}",
        )
    return Finding("task", "ok", f"a ping on localhost ran in the {lanes[0]} lane (process_model = {model})")


def largest_process_bytes() -> int:
    """The peak size of the trial's largest process, which is its controller."""
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def _environment(folder: Path, report: Path) -> dict[str, str]:
    """Turns Myelin on, and turns off whatever would prompt, reach another machine or write to the user's files."""
    password = folder / "password"
    password.write_text("unused")
    return os.environ | {
        "ANSIBLE_CALLBACKS_ENABLED": SWITCH,
        "MYELIN_ENABLED": "true",
        "MYELIN_REQUIRED": "true",
        "MYELIN_REPORT": str(report),
        "MYELIN_SUMMARY": "false",
        "MYELIN_TRACE": str(folder / "trace.json"),
        "ANSIBLE_ASK_PASS": "false",
        "ANSIBLE_ASK_VAULT_PASS": "false",
        "ANSIBLE_BECOME_ASK_PASS": "false",
        "ANSIBLE_BECOME_PASSWORD_FILE": str(password),
        "ANSIBLE_CONNECTION_PASSWORD_FILE": str(password),
        "ANSIBLE_VAULT_IDENTITY_LIST": str(password),
        "ANSIBLE_VAULT_PASSWORD_FILE": str(password),
        "ANSIBLE_CACHE_PLUGIN": "memory",
        "ANSIBLE_CALLBACK_PLUGINS": str(folder),
        "ANSIBLE_INVENTORY_ENABLED": "host_list",
        "ANSIBLE_VARS_ENABLED": "host_group_vars",
        "ANSIBLE_STDOUT_CALLBACK": "default",
        "ANSIBLE_LOG_PATH": str(folder / "log"),
        "ANSIBLE_RETRY_FILES_ENABLED": "false",
        "ANSIBLE_RUN_TAGS": "all",
        "ANSIBLE_SKIP_TAGS": "never",
        "ANSIBLE_FORCE_COLOR": "false",
        "ANSIBLE_NOCOWS": "true",
    }


def _failure(what: str, output: Path) -> Finding:
    lines = [line.rstrip("* ") for line in output.read_text(errors="replace").splitlines() if line.strip()]
    return Finding(
        "task",
        "error",
        "\n".join([f"a ping on localhost {what}:", *lines[-_LINES_OF_OUTPUT:]]),
        "with the switch off, see whether Ansible alone has the same trouble: ansible localhost -m ping -vvv",
    )
