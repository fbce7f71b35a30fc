"""Docker and Podman, with their state in a test's folder, and containers that have no network."""

import contextlib
import os
import shutil
import subprocess
import time

NAME = "box"
SET_UP = """
set -e; mkdir -p "$1"; cd "$1"
mkdir -p usr etc root home/ann var/tmp tmp; chmod 1777 tmp var/tmp; chown 1000:1000 home/ann
for each in bin sbin lib lib64; do ln -s usr/$each $each; done
cp -a /etc/alternatives /etc/login.defs etc
printf '%s\\n' root:x:0:0::/root:/bin/sh ann:x:1000:1000::/home/ann:/bin/sh > etc/passwd
printf '%s\\n' root:x:0: ann:x:1000: > etc/group
mkdir etc/pam.d; printf '%s required pam_permit.so\\n' auth account session > etc/pam.d/other
tar -cf ../image.tar .
"""


class Engine:
    """`program` is a script that stands first in PATH, and adds the options that lead to this engine's state."""

    def __init__(self, name, folder):
        self.name, self.folder, self.program = name, folder, folder / "bin" / name
        self.plugin = {"docker": "community.docker.docker", "podman": "containers.podman.podman"}[name]
        options = {
            "docker": f"--host unix://{folder}/socket",
            "podman": f"--root {folder}/data --runroot {folder}/run --tmpdir {folder}/tmp --storage-driver vfs "
            "--runtime runc --cgroup-manager cgroupfs --events-backend none",
        }
        self.program.parent.mkdir(parents=True)
        self.program.write_text(f'#!/bin/sh\nexec {shutil.which(name)} {options[name]} "$@"\n')
        self.program.chmod(0o755)
        self.path = f"{self.program.parent}:{os.environ['PATH']}"

    def __call__(self, *words):
        return subprocess.run([self.program, *words], capture_output=True, text=True, timeout=60)

    def must(self, *words):
        ended = self(*words)
        assert ended.returncode == 0, ended.stderr
        return ended.stdout

    @contextlib.contextmanager
    def running(self):
        subprocess.run(["sh", "-c", SET_UP, "sh", self.folder / "root"], check=True)
        with self._daemon() if self.name == "docker" else contextlib.nullcontext():
            self.must("import", self.folder / "image.tar", "image")
            yield self

    @contextlib.contextmanager
    def _daemon(self):
        folder = self.folder
        alone = "unshare --net --mount --pid --fork --mount-proc --kill-child"
        state = f"--data-root {folder}/data --exec-root {folder}/run --pidfile {folder}/pid -H unix://{folder}/socket"
        command = f"{alone} dockerd {state} --bridge none --iptables=false --storage-driver vfs"
        with open(folder / "log", "w") as log, subprocess.Popen(command.split(), stdout=log, stderr=log) as daemon:
            try:
                deadline = time.monotonic() + 60
                while self("version").returncode:
                    assert daemon.poll() is None and time.monotonic() < deadline, (folder / "log").read_text()
                    time.sleep(0.2)
                yield
            finally:
                daemon.kill()

    @contextlib.contextmanager
    def container(self, name=NAME):
        options = "--network none --ulimit nofile=1024:1024 --ulimit nproc=4096:4096 -v /usr:/usr:ro"
        options += " --env PYTHONHASHSEED=0"
        # The shell reaps what it adopts, and ends at once when it is stopped.
        first = ("sh", "-c", "trap exit TERM; while :; do sleep 600 & wait; done")
        self.must("run", "--detach", "--name", name, "--hostname", name, *options.split(), "image", *first)
        try:
            yield
        finally:
            self("unpause", name)
            self("stop", name)
            self.must("rm", name)

    def pythons(self):
        """Those that the container still has after a few seconds."""
        deadline = time.monotonic() + 5
        while (found := self("exec", NAME, "pgrep", "-a", "python|myelin").stdout) and time.monotonic() < deadline:
            time.sleep(0.1)
        return found
