"""What is downloaded once: the targets' Debian tree, and an environment that has the projects."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from benches.errors import BenchError
from benches.playbook import ROOT

DEFAULT_FOLDER = ROOT / "build" / "real"
PYTHON = "3.12"
REQUIREMENTS = ("ansible==13.*", "mitogen<0.4", "kolla-ansible==22.0.0", "debops==3.3.2", "netaddr")
# Targets have no network, so they start with every package that the projects' roles install.
PACKAGES = (
    *("openssh-server", "python3", "python3-apt", "sudo", "iproute2", "procps"),
    *("libcap2-bin", "lsb-release", "dbus", "dirmngr", "cron", "netbase", "acl"),
    "ssg-debian",
)
# A target may not change the kernel's settings, so it pretends to.
SYSCTL = """\
#!/bin/sh
case "$*" in *-w* | *-p* | *--system*) exit 0 ;; esac
exec /usr/sbin/sysctl.real "$@"
"""


@dataclass(frozen=True)
class Downloads:
    folder: Path

    @property
    def base(self) -> Path:
        return self.folder / "base"

    @property
    def environment(self) -> Path:
        return self.folder / "env"

    @property
    def site_packages(self) -> Path:
        return self.environment / "lib" / f"python{PYTHON}" / "site-packages"

    def fetch(self):
        if os.geteuid():
            raise BenchError("The targets are made of namespaces and mounts: run this benchmark as root.")
        _make(self.base, PACKAGES, _bootstrap)
        _make(self.environment, REQUIREMENTS, _install)


def _make(folder, contents, make):
    stamp, wanted = folder.with_suffix(".made"), "\n".join(contents)
    if not stamp.exists() or stamp.read_text() != wanted:
        stamp.unlink(missing_ok=True)
        _run("rm", "-rf", "--one-file-system", folder)
        folder.parent.mkdir(parents=True, exist_ok=True)
        make(folder)
        stamp.write_text(wanted)


def _run(*command):
    if subprocess.call(command, stdout=sys.stderr):
        raise BenchError(f"`{' '.join(map(str, command))}` failed: see its message above.")


def _bootstrap(folder):
    if not shutil.which("debootstrap"):
        _run(ROOT / "scripts" / "system-packages", "debootstrap:debootstrap")
    # In a mount namespace, so that an interrupted debootstrap leaves nothing mounted.
    options = ("--variant=minbase", f"--include={','.join(PACKAGES)}")
    _run("unshare", "--mount", "debootstrap", *options, "bookworm", folder)
    (folder / "etc/apt/sources.list").write_text("")
    (folder / "etc/resolv.conf").write_text("nameserver 127.0.0.1\n")
    (folder / "etc/fstab").write_text("proc /proc proc defaults 0 0\n")
    sysctl = folder / "usr/sbin/sysctl"
    sysctl.rename(sysctl.with_suffix(".real"))
    sysctl.write_text(SYSCTL)
    sysctl.chmod(0o755)


def _install(folder):
    python = subprocess.check_output([ROOT / "scripts" / "find-python", PYTHON], text=True, cwd=ROOT).strip()
    _run(python, "-m", "venv", folder)
    _run(folder / "bin/python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *REQUIREMENTS)
