"""The wheel of `make wheel`, in each kind of place where Ansible is installed. See docs/installing.md."""

import json
import re
import shlex
import shutil
import sys

import pytest

from tests.packaging.installing import CORE, SITE, Virtualenv, call
from tests.support.project import BIN, REPOSITORY

pytestmark = [pytest.mark.long, pytest.mark.timeout(900)]

SYSTEM_PATH = "/usr/bin:/bin"


@pytest.fixture
def project(make_project):
    project = make_project(hosts=1)
    project.write("site.yml", SITE)
    project.env["PYTHONPATH"] = None
    return project


def documented(start, wheel):
    """The command of the manual that begins so."""
    (line,) = re.findall(rf"`({start}[^`]*WHEEL[^`]*)`", (REPOSITORY / "docs/installing.md").read_text())
    return [str(wheel) if word == "WHEEL" else word for word in shlex.split(line)]


def doctor(project, myelin, exit_code=0):
    checks = json.loads(project.run(myelin, "doctor", "--json").expect(exit_code).stdout)["checks"]
    return {check["check"]: check for check in checks}


def test_it_needs_glibc_2_17_and_no_rust(portable_wheel, project, tmp_path):
    assert "-cp311-abi3-manylinux2014_" in portable_wheel.name
    audit = call(REPOSITORY / "build/zig/bin/auditwheel", "show", portable_wheel)
    assert re.search(r'following platform tag:\s+"manylinux_2_(5|12|17)_', " ".join(audit.split()))

    virtualenv = Virtualenv(tmp_path / "venv")
    pip = [sys.executable, "-m", "pip", "--python", virtualenv.python, "install", "--only-binary", ":all:"]
    call(*pip, portable_wheel, CORE, env={"PATH": str(virtualenv.bin)})
    project.env["PATH"] = f"{virtualenv.bin}:{SYSTEM_PATH}"
    assert "The same" in project.run(virtualenv.bin / "myelin", "compare", "site.yml").expect(0).stdout

    # The command is then one that the user does not run, and says so.
    project.env["PATH"] = f"{BIN}:{SYSTEM_PATH}"
    found = doctor(project, virtualenv.bin / "myelin")["ansible"]
    assert found["status"] == "warning"
    assert str(virtualenv.folder) in found["message"] and str(BIN / "ansible-playbook") in found["message"]

    virtualenv.uv("uninstall", "ansible-core")
    for command, exit_code in (("compare", 2), ("playbook", 1)):
        run = project.run(virtualenv.bin / "myelin", command, "site.yml").expect(exit_code)
        assert f"ansible-core is not installed for {virtualenv.python}" in run.stderr


def assert_stands_down(project, programs, myelin, version):
    switched = project.run(programs / "ansible-playbook", "site.yml", model="pool", env={"MYELIN_REQUIRED": None})
    for run in (switched, project.run(myelin, "playbook", "site.yml")):
        (warning,) = run.expect(0).warnings
        assert "Myelin is off" in warning and version in run.stderr
        assert run.total("ok") == 1
    assert version in project.run(myelin, "compare", "site.yml").expect(2).stderr
    assert version in doctor(project, myelin, 1)["versions"]["message"]


def test_pip_leaves_an_old_ansible_as_it_is(portable_wheel, project, tmp_path):
    virtualenv = Virtualenv(tmp_path / "venv", call("scripts/find-python", "3.11", cwd=REPOSITORY).strip())
    virtualenv.uv("install", "ansible-core==2.15.13")
    before = virtualenv.contents()
    virtualenv.pip("install", "--upgrade", f"{portable_wheel}[mitogen]")
    assert before.items() <= virtualenv.contents().items()
    use_python(project, virtualenv.python)
    assert_stands_down(project, virtualenv.bin, virtualenv.bin / "myelin", "2.15.13")


def use_python(project, python):
    """An old Ansible's modules do not run on a new Python."""
    project.write("host_vars/h1.yml", f"ansible_python_interpreter: {python}")


@pytest.mark.parametrize("tool", ["pipx", "uv"])
def test_a_tools_environment(portable_wheel, project, tmp_path, tool):
    programs, home = tmp_path / "bin", tmp_path / "tools"
    env = {"PIPX_HOME": home, "PIPX_BIN_DIR": programs, "PIPX_MAN_DIR": tmp_path / "man"}
    env |= {"UV_TOOL_DIR": home, "UV_TOOL_BIN_DIR": programs, "UV_PYTHON": sys.executable}
    if tool == "pipx":
        call(sys.executable, "-m", "pipx", "install", CORE, env=env)
    call(sys.executable, "-m", *documented({"pipx": "pipx inject", "uv": "uv tool"}[tool], portable_wheel), env=env)

    project.env["PATH"] = f"{programs}:{SYSTEM_PATH}"
    found = doctor(project, programs / "myelin")["ansible"]
    assert found["status"] == "ok" and str(home) in found["message"]
    assert project.run(programs / "ansible-playbook", "site.yml", model="pool").expect(0).lanes() == {"persistent": 1}


def beside_a_system(prefix, packages, virtualenv, wheel):
    """A virtualenv that sees a system's packages, as with --system-site-packages. The real system is left alone."""
    (site,) = virtualenv.folder.glob("lib/*/site-packages")
    (site / "system.pth").write_text(str(packages))
    virtualenv.pip("install", wheel)
    assert not (site / "ansible").exists()
    return f"{prefix}/bin:{SYSTEM_PATH}"


def test_beside_a_systems_ansible(portable_wheel, project, tmp_path):
    system, virtualenv = Virtualenv(tmp_path / "usr"), Virtualenv(tmp_path / "venv")
    system.uv("install", CORE)
    (packages,) = system.folder.glob("lib/*/site-packages")
    project.env["PATH"] = beside_a_system(system.folder, packages, virtualenv, portable_wheel)

    found = doctor(project, virtualenv.bin / "myelin")["ansible"]
    assert str(packages) in found["message"] and "only `myelin playbook`" in found["message"]
    # Ansible looks for its password helper beside that.
    version = project.run(virtualenv.bin / "myelin", "playbook", "--version").stdout
    assert f"executable location = {system.bin}/ansible-playbook" in version
    run = project.run(virtualenv.bin / "myelin", "playbook", "site.yml", model="pool")
    assert run.expect(0).lanes() == {"persistent": 1}


@pytest.mark.skipif(not shutil.which("apt-get"), reason="it needs Debian's or Ubuntu's package")
def test_the_distributions_own_package(portable_wheel, project, tmp_path):
    call("apt-get", "download", "ansible-core", cwd=tmp_path)
    call("dpkg", "--extract", *tmp_path.glob("*.deb"), tmp_path)
    packages = tmp_path / "usr/lib/python3/dist-packages"
    (version,) = (path.stem.partition("-")[2] for path in packages.glob("ansible_core-*-info"))
    virtualenv = Virtualenv(tmp_path / "venv", "/usr/bin/python3")
    project.env["PATH"] = beside_a_system(tmp_path / "usr", packages, virtualenv, portable_wheel)
    use_python(project, virtualenv.python)

    myelin, is_tested = virtualenv.bin / "myelin", tuple(map(int, version.split(".")[:2])) >= (2, 16)
    assert f"{version} in {packages}" in doctor(project, myelin, 0 if is_tested else 1)["ansible"]["message"]
    run = project.run(myelin, "playbook", "site.yml").expect(0)
    assert run.total("ok") == 1
    assert ("Myelin is off" in run.stderr) != is_tested
    env = {"MYELIN_REQUIRED": None}
    switched = project.run(virtualenv.python, "-m", "ansible.cli.playbook", "site.yml", model="pool", env=env)
    assert len(switched.expect(0).warnings) == (not is_tested)
