import json
import resource

import pytest

from ansible_myelin._cli.doctor import memory

ON = "[defaults]\ncallbacks_enabled = myelin.core.accelerate\n"


def doctor(folder, **options):
    result = folder.run("myelin", "doctor", "--json", **options)
    document = json.loads(result.stdout)
    assert document["format_version"] == 1
    assert result.returncode == (0 if document["can_run"] else 1)
    assert all(check["fix"] for check in document["checks"] if check["status"] != "ok")
    return document["can_run"], {check["check"]: check for check in document["checks"]}


def line_to_set(check):
    return check["fix"].partition("set: ")[2] + "\n"


def test_healthy_setup_and_the_users_files_are_left_alone(folder):
    config = folder.write(
        "ansible.cfg",
        ON + "inventory = hosts.sh\nvault_password_file = hosts.sh\nask_pass = true\nforks = 2\n"
        "[myelin]\nreport = mine.json\ntrace = mine.trace\n[privilege_escalation]\nbecome = true\n",
    )
    folder.write("hosts.sh", f"#!/bin/sh\ntouch {folder.path}/mine.called\n").chmod(0o755)
    can_run, checks = doctor(folder)
    assert can_run
    assert {name: check["status"] for name, check in checks.items()} == dict.fromkeys(
        ["versions", "ansible", "configuration", "switch", "settings", "mitogen", "descriptors", "memory", "task"], "ok"
    )
    assert str(config) in checks["switch"]["message"]
    assert "persistent lane" in checks["task"]["message"]
    assert list(folder.path.glob("mine.*")) == []


def test_text_gives_the_line_that_turns_the_switch_on(folder):
    config = folder.write("ansible.cfg", "[defaults]\ncallbacks_enabled = junit\n")
    result = folder.run("myelin", "doctor")
    assert result.returncode == 0
    assert f"fix: under [defaults] in {config}, set: callbacks_enabled = junit,myelin.core.accelerate" in result.stdout
    assert result.stdout.endswith("Myelin can run here.\n")


def test_warnings(folder):
    folder.write("ansible.cfg", ON + "forks = 1000000\n[myelin]\nsumary = true\n")
    can_run, checks = doctor(
        folder,
        env={"ANSIBLE_CALLBACKS_ENABLED": "junit"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)),
    )
    assert can_run
    warned = {name for name, check in checks.items() if check["status"] == "warning"}
    assert warned - {"memory"} == {"switch", "settings", "descriptors"}
    assert ("memory" in warned) == (memory.available_bytes() is not None)
    assert checks["switch"]["message"].endswith("export ANSIBLE_CALLBACKS_ENABLED=junit,myelin.core.accelerate")
    assert "summary" in checks["settings"]["message"]


@pytest.mark.parametrize(
    ("config", "name", "text"),
    [
        ("no section", "configuration", "ansible.cfg"),
        ("[defaults]\nforks = many", "configuration", "many"),
        (ON + "[myelin]\nprocess_model = pol", "settings", "pool"),
        (ON + "strategy = nonesuch", "task", "nonesuch"),
        (ON + "collections_scan_sys_path = false", "task", "without Myelin"),
    ],
)
def test_errors(folder, config, name, text):
    folder.write("ansible.cfg", config)
    can_run, checks = doctor(folder)
    assert not can_run
    assert checks[name]["status"] == "error"
    assert text in checks[name]["message"]


@pytest.mark.long
def test_fix_for_mitogens_missing_folder_works(folder):
    pytest.importorskip("mitogen")
    config = ON + "strategy = mitogen_linear\n"
    folder.write("ansible.cfg", config)
    can_run, checks = doctor(folder)
    assert not can_run
    folder.write("ansible.cfg", config + line_to_set(checks["mitogen"]))
    can_run, checks = doctor(folder)
    assert can_run, checks
    assert "with the strategy mitogen_linear" in checks["mitogen"]["message"]


@pytest.mark.long
def test_without_mitogen(folder):
    folder.write("hide/sitecustomize.py", "import sys\nsys.modules.update(mitogen=None, ansible_mitogen=None)\n")
    can_run, checks = doctor(folder, env={"PYTHONPATH": str(folder.path / "hide")})
    assert can_run
    assert "not installed" in checks["mitogen"]["message"]
    assert "transport = mitogen" in checks["mitogen"]["message"]
    _, checks = doctor(folder, env={"PYTHONPATH": str(folder.path / "hide"), "MYELIN_TRANSPORT": "mitogen"})
    assert (checks["mitogen"]["status"], checks["mitogen"]["fix"][:11]) == ("warning", "pip install")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 4096),
        ({"a/b/memory.max": "max", "a/memory.max": "3000"}, 3000),
        ({"memory/c/memory.limit_in_bytes": "2000"}, 2000),
    ],
)
def test_available_memory_heeds_control_groups(folder, files, expected):
    folder.write("proc/meminfo", "MemTotal: 9 kB\nMemAvailable: 4 kB\n")
    folder.write("proc/self/cgroup", "4:memory:/c\n0::/a/b\n")
    for name, limit in files.items():
        folder.write(f"sys/fs/cgroup/{name}", limit)
    assert memory.available_bytes(folder.path) == expected
