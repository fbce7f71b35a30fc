"""One run of one target, in the surroundings that ansible-test would give it."""

import json
import os
import re
import shlex
import shutil
import sys
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from tests.support.project import BIN, REPOSITORY
from tests.support.run import read
from tests.upstream import sandbox, source
from tests.upstream.results import Outcome

INTEGRATION = sandbox.PLACE / "test" / "integration"
OUTPUT = sandbox.PLACE / "test" / "results" / ".tmp" / "output_dir"

# What the targets expect of ansible-test.
EXPECTED = {
    "ANSIBLE_CONFIG": INTEGRATION / "integration.cfg",
    "ANSIBLE_DEPRECATION_WARNINGS": "false",
    "ANSIBLE_DEVEL_WARNING": "false",
    "ANSIBLE_FORCE_COLOR": "false",
    "ANSIBLE_FORCE_HANDLERS": "true",
    "ANSIBLE_HOST_KEY_CHECKING": "false",
    "ANSIBLE_HOST_PATTERN_MISMATCH": "error",
    "ANSIBLE_INVENTORY": os.devnull,
    "ANSIBLE_LIBRARY": os.devnull,
    "ANSIBLE_PYTHON_INTERPRETER": sys.executable,
    "ANSIBLE_PYTHON_MODULE_RLIMIT_NOFILE": 1024,
    "ANSIBLE_RETRY_FILES_ENABLED": "false",
    "ANSIBLE_TEST_ANSIBLE_VERSION": source.VERSION,
    "ANSIBLE_TEST_PYTHON_INTERPRETER": sys.executable,
    "ANSIBLE_TEST_PYTHON_VERSION": "{}.{}".format(*sys.version_info),
    "ANSIBLE_WORKER_SHUTDOWN_POLL_COUNT": 100,
    "ANSIBLE_WORKER_SHUTDOWN_POLL_DELAY": 0.1,
    "INVENTORY_PATH": INTEGRATION / "inventory",
    "JUNIT_OUTPUT_DIR": OUTPUT.parents[1] / "junit",
    "JUNIT_REPLACE_OUT_OF_TREE_PATH": "out-of-tree:",
    "JUNIT_TASK_RELATIVE_PATH": sandbox.PLACE,
    "LC_ALL": "C.UTF-8",
    "OUTPUT_DIR": OUTPUT,
    "PAGER": "/bin/cat",
}
NO_NETWORK = {"PIP_NO_INDEX": 1, "PIP_RETRIES": 0, "PIP_DISABLE_PIP_VERSION_CHECK": 1, "RES_OPTIONS": "attempts:1"}
# With a new `cryptography`, stock Ansible prints this warning, and fails the targets that compare its output.
QUIET_IMPORTS = {"PYTHONWARNINGS": "ignore:DSA is deprecated"}
# Root reaches itself on the usual port, with the usual key.
SSHD = """
ssh-keygen -q -t ed25519 -N '' -f /run/host_key
ssh-keygen -q -t rsa -b 2048 -N '' -f ~/.ssh/id_rsa
cp ~/.ssh/id_rsa.pub ~/.ssh/authorized_keys
echo "* $(cat /run/host_key.pub)" >~/.ssh/known_hosts
"$(command -v sshd)" -f /dev/null -h /run/host_key -o PermitRootLogin=yes -o UsePAM=yes \
    -o 'Subsystem=sftp internal-sftp'
"""
HOST_RESULT = re.compile(r"^(ok|changed): \[", re.MULTILINE)


class Side(NamedTuple):
    # None for stock Ansible.
    model: str | None
    audit: bool = False
    transport: str = "stock"
    ssh: bool = False

    @property
    def name(self):
        extras = "-audit" * self.audit + "-mitogen" * (self.transport == "mitogen") + "-ssh" * self.ssh
        return (self.model or "stock") + extras


def run(target, side, timeout):
    folder = source.FOLDER.resolve() / "runs" / f"{target.name}-{side.name}"
    shutil.rmtree(folder, ignore_errors=True)
    for each in ("bin", "records"):
        (folder / each).mkdir(parents=True)
    # Some targets run Ansible as another user.
    (folder / "records").chmod(0o1777)
    _write_programs(folder / "bin", side.model)
    (folder / "run.sh").write_text(_script(target, folder, side.ssh))
    began = time.monotonic()
    exit_code = sandbox.run(["bash", folder / "run.sh"], folder, _environment(target, folder, side), timeout)
    jobs = [event["args"] for trace in _records(folder, "trace") for event in trace if event["ph"] == "X"]
    ways = (job.get("transport_fallback") or job.get("transport") for job in jobs)
    return Outcome(
        exit_code=exit_code,
        seconds=round(time.monotonic() - began, 1),
        log=str(folder / "log"),
        ran_tasks=bool(HOST_RESULT.search(read(folder / "log"))),
        jobs=dict(Counter(job["lane"] for job in jobs).most_common()),
        transports=dict(Counter(filter(None, ways)).most_common()) if side.transport == "mitogen" else {},
        fallbacks=dict(sum((Counter(report["fallbacks"]) for report in _records(folder, "report")), Counter())),
        findings=read(folder / "records" / "audit.log").splitlines()[:20],
    )


def _records(folder, kind):
    return [json.loads(text) for path in folder.glob(f"records/*.{kind}") if (text := path.read_text())]


def _write_programs(folder, model):
    # A new virtualenv would lack Ansible, and changes to this one are lost anyway.
    scripts = {"virtualenv.sh": ":\n", "python.py": f'#!/bin/sh\nexec {_words(sys.executable)} "$@"\n'}
    if model:
        stand_in = f"#!{sys.executable}\n{Path(__file__).with_name('switched_on.py').read_text()}"
        scripts |= dict.fromkeys(("ansible", "ansible-playbook", "ansible-console"), stand_in)
        # It runs the programs that are beside it.
        (folder / "ansible-pull").symlink_to(BIN / "ansible-pull")
    for program, text in scripts.items():
        (folder / program).write_text(text)
        (folder / program).chmod(0o755)


def _words(*words):
    return shlex.join(map(str, words))


def _script(target, folder, ssh):
    connection = "ansible_host=127.0.0.1 ansible_user=root" if ssh else "ansible_connection=local"
    # Over ssh, Mitogen's transport keeps only the system's Python warm.
    python = "/usr/bin/python3" if ssh else sys.executable
    host = f"testhost {connection} ansible_pipelining=yes ansible_python_interpreter={python!r}"
    on_the_way = {parent for path in (sys.prefix, sys.base_prefix, folder) for parent in Path(path).resolve().parents}
    lines = [
        "set -e",
        # Other users must reach this Python.
        _words("chmod", "o+x", *sorted(on_the_way)),
        _words("cd", INTEGRATION),
        "touch integration.cfg",
        _words("printf", r"[testgroup]\n%s\n", host) + " >inventory",
        SSHD if ssh or target.tagged("needs/ssh") else "",
    ]
    for each in (*target.setups, target):
        lines += [_words("rm", "-rf", OUTPUT), _words("mkdir", "-p", OUTPUT), *_commands(each)]
    return "\n".join([*lines, ""])


def _commands(target):
    """A target is a script or else a role. Those that it depends on are beside it."""
    settings = [alias.replace("/", "=", 1) for alias in target.tagged("env/set/")]
    if target.is_script:
        own = INTEGRATION / "targets" / target.name
        return [_words("cd", own), _words("env", f"ANSIBLE_PLAYBOOK_DIR={own}", *settings, "./runme.sh")]
    play = {
        "hosts": "testhost",
        "gather_facts": not target.tagged("gather_facts/no"),
        "vars": {"output_dir": str(OUTPUT)},
        "roles": [target.name],
    }
    settings = [f"ANSIBLE_PLAYBOOK_DIR={INTEGRATION}", f"ANSIBLE_ROLES_PATH={INTEGRATION / 'targets'}", *settings]
    return [
        _words("cd", INTEGRATION),
        _words("printf", "%s", json.dumps([play])) + " >role.yml",
        _words("env", *settings, "ansible-playbook", "role.yml", "-i", "inventory"),
    ]


def _support():
    """The plugins and collections that upstream keeps for its tests."""
    support = Path("test/support/integration")
    special = {"modules": "LIBRARY", "module_utils": "MODULE_UTILS", "doc_fragments": "DOC_FRAGMENT_PLUGINS"}
    folders = {"COLLECTIONS_PATH": support / "collections"}
    for kind in (source.TREE / support).glob("plugins/*"):
        folders[special.get(kind.name, f"{kind.name.upper()}_PLUGINS")] = support / "plugins" / kind.name
    return {f"ANSIBLE_{name}": sandbox.PLACE / path for name, path in folders.items() if (source.TREE / path).is_dir()}


def _environment(target, folder, side):
    libraries = [*source.pinned_by(target.folder / "runme.sh").values(), source.LIBRARIES.resolve()]
    values = EXPECTED | NO_NETWORK | QUIET_IMPORTS | _support()
    values |= {"PATH": f"{folder / 'bin'}:{BIN}:{sandbox.SYSTEM_PATH}", "PYTHONPATH": ":".join(map(str, libraries))}
    if side.model:
        values |= {"MYELIN_PROCESS_MODEL": side.model, "MYELIN_REQUIRED": "true", "MYELIN_TRANSPORT": side.transport}
    if side.audit:
        values |= {"_MYELIN_AUDIT": REPOSITORY / "tests", "_MYELIN_AUDIT_LOG": folder / "records" / "audit.log"}
    return {name: str(value) for name, value in values.items()}
