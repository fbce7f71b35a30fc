"""A throwaway OpenSSH server on the loopback address, for tests and benchmarks."""

import contextlib
import getpass
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil

ADDRESS = "127.0.0.1"
START_SECONDS = 10
PORT_ATTEMPTS = 5

MISSING = """\
The OpenSSH server (sshd) is not installed. It need not run as a service. To get it:
  Debian, Ubuntu:  sudo apt-get install openssh-server
  Fedora, RHEL:    sudo dnf install openssh-server
  Alpine:          sudo apk add openssh"""

SERVER_CONFIG = """\
ListenAddress {address}:{port}
HostKey "{folder}/host_key"
AuthorizedKeysFile "{folder}/client_key.pub"
AllowUsers {user}
PidFile none
LogLevel INFO
# The keys are under a temporary folder, whose parents anybody may write to.
StrictModes no
UsePAM no
UseDNS no
PermitRootLogin prohibit-password
PasswordAuthentication no
KbdInteractiveAuthentication no
PermitUserRC no
PrintMotd no
MaxStartups 4096
MaxSessions 4096
LoginGraceTime 600
KexAlgorithms curve25519-sha256
Ciphers aes128-gcm@openssh.com
Subsystem sftp internal-sftp
# An empty home keeps the user's shell start-up files, and ~/.ansible, out of every session.
SetEnv "HOME={folder}/home" "ZDOTDIR={folder}/home"
"""

CLIENT_CONFIG = """\
IdentitiesOnly yes
IdentityAgent none
UserKnownHostsFile "{folder}/known_hosts"
GlobalKnownHostsFile /dev/null
KexAlgorithms curve25519-sha256
Ciphers aes128-gcm@openssh.com
LogLevel ERROR
"""


def find_sshd() -> str:
    path = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin", "/usr/local/sbin"])
    program = shutil.which("sshd", path=path)
    if program is None:
        raise RuntimeError(MISSING)
    return os.path.abspath(program)


class Sshd:
    """Serves the current user, by key only, from `__enter__` to `__exit__`."""

    def __init__(self, folder: Path, python: str = sys.executable):
        self.python = python
        self.folder = Path(folder).absolute()
        self.user = getpass.getuser()
        self.key = self.folder / "client_key"
        self.client_config = self.folder / "ssh_config"
        self.log = self.folder / "sshd.log"
        self.port = None
        self.pid = None
        self._process = None

    def __enter__(self):
        program = find_sshd()
        self._write_keys()
        if os.geteuid() == 0:
            # Debian's sshd needs this empty folder, which its service would make at boot.
            with contextlib.suppress(OSError):
                os.makedirs("/run/sshd", mode=0o755, exist_ok=True)
        # Another process can take the port between our choosing it and sshd binding it.
        for _ in range(PORT_ATTEMPTS):
            if self._start(program):
                return self
        raise RuntimeError(f"sshd did not start:\n{self.log.read_text()}")

    def __exit__(self, *_):
        self._stop()

    def host_vars(self, name: str) -> dict:
        """Inventory variables for one host. Its alias stops Mitogen sharing its connection."""
        return {
            "ansible_host": ADDRESS,
            "ansible_port": self.port,
            "ansible_user": self.user,
            "ansible_ssh_private_key_file": str(self.key),
            "ansible_ssh_common_args": f"-F {self.client_config}",
            "ansible_ssh_extra_args": f"-o HostKeyAlias={name}",
            "ansible_python_interpreter": self.python,
            "ansible_remote_tmp": str(self.folder / "home" / "tmp"),
        }

    def command(self, program, config) -> list:
        return [program, "-D", "-e", "-f", config]

    def _write_keys(self):
        (self.folder / "home" / "tmp").mkdir(parents=True, exist_ok=True)
        for key in (self.folder / "host_key", self.key):
            if not key.exists():
                command = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", key]
                subprocess.run(command, stdin=subprocess.DEVNULL, check=True)
        # The pattern matches every alias, so host key checking can stay on.
        (self.folder / "known_hosts").write_text("* " + (self.folder / "host_key.pub").read_text())
        self.client_config.write_text(CLIENT_CONFIG.format(folder=self.folder))

    def _start(self, program) -> bool:
        with socket.socket() as probe:
            probe.bind((ADDRESS, 0))
            self.port = probe.getsockname()[1]
        config = self.folder / "sshd_config"
        config.write_text(SERVER_CONFIG.format(address=ADDRESS, port=self.port, folder=self.folder, user=self.user))
        with self.log.open("wb") as log:
            self._process = subprocess.Popen(
                self.command(program, config),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.pid = self._process.pid
        deadline = time.monotonic() + START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            if "Server listening" in self.log.read_text():
                return True
            time.sleep(0.01)
        self._stop()
        return False

    def _stop(self):
        if self._process.poll() is None:
            server = psutil.Process(self.pid)
            server.suspend()  # So that no session starts after the list is made.
            for process in [*server.children(recursive=True), server]:
                with contextlib.suppress(psutil.NoSuchProcess, psutil.AccessDenied):
                    process.kill()
        self._process.wait()
