"""The folder, SSH server, inventories and configuration that runs share."""

import contextlib
import json
import os
import sys
import tempfile
from pathlib import Path

from tests.support.sshd import Sshd

CONFIG = """\
[defaults]
timeout = 120
deprecation_warnings = false
# One line for each job, which is how jobs are counted.
show_per_host_start = true

[ssh_connection]
pipelining = true
"""
# As on a real target. Mitogen's transport keeps no other warm.
TARGET_PYTHON = "/usr/bin/python3" if os.path.exists("/usr/bin/python3") else sys.executable
INHERITED = ("PATH", "HOME", "USER", "LOGNAME", "LD_LIBRARY_PATH", "PYTHONPATH", "TMPDIR")


class Lab(contextlib.ExitStack):
    """Everything is removed on exit, except what is under `keep`."""

    def __init__(self, keep: Path | None = None):
        super().__init__()
        # Always temporary, because the paths of ssh's control sockets must be short.
        self.temporary = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="bench-")))
        self.folder = keep.absolute() if keep else self.temporary
        self.folder.mkdir(parents=True, exist_ok=True)
        self.scratch = self.temporary / "scratch"
        self.config = self.folder / "ansible.cfg"
        self.config.write_text(CONFIG)
        self._sshd = None

    @property
    def sshd(self) -> Sshd:
        if self._sshd is None:
            self._sshd = self.enter_context(Sshd(self.temporary / "sshd", TARGET_PYTHON))
        return self._sshd

    def environment(self) -> dict:
        """Built from nothing, so that the user's own Ansible, Mitogen and Myelin settings stay out."""
        return {name: os.environ[name] for name in INHERITED if name in os.environ} | {
            "LC_ALL": "C.UTF-8",
            "ANSIBLE_CONFIG": str(self.config),
            "ANSIBLE_HOME": str(self.temporary / "home"),
            "ANSIBLE_SSH_CONTROL_PATH_DIR": str(self.temporary),
        }

    def inventory(self, count: int, ssh: bool) -> Path:
        shared = {"scratch": str(self.scratch), "ansible_python_interpreter": sys.executable}
        hosts = {f"h{number}": {"number": number} for number in range(1, count + 1)}
        if ssh:
            shared |= self.sshd.host_vars("all")
            for name, own in hosts.items():
                own |= {key: value for key, value in self.sshd.host_vars(name).items() if value != shared[key]}
                # The hosts have one address, so by default they would share one ControlPersist master.
                own["ansible_control_path"] = f"%(directory)s/{name}"
        else:
            shared |= {"ansible_connection": "local", "ansible_remote_tmp": str(self.temporary / "remote")}
        path = self.folder / f"{'ssh' if ssh else 'local'}-{count}.json"
        path.write_text(json.dumps({"all": {"vars": shared, "hosts": hosts}}))
        return path
