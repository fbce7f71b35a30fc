"""Namespaces with only loopback and processes of their own, in which changes to this machine's files are lost."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.project import REPOSITORY
from tests.upstream import source

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# Where the source tree is inside. As under ansible-test, the path is not ASCII.
PLACE = Path("/ansible-\u00e5\u00df\u0142")
# All that runs inside ends when this process does, however it ends.
NAMESPACES = [
    *("setpriv", "--pdeathsig=KILL"),
    *("unshare", "--net", "--mount", "--pid", "--uts", "--ipc", "--fork", "--kill-child"),
]


def _mounts():
    needed = ("/", "/etc", "/usr", "/var", Path.home(), sys.prefix, sys.base_prefix, REPOSITORY, source.TREE)
    paths = [Path(path).resolve() for path in needed]
    return sorted({each for path in paths for each in (path, *path.parents) if each.is_mount()})


def run(command, folder, env, timeout):
    """The exit code, or None after a timeout. Only `folder` is writable for good, and gets the output as `log`."""
    script = Path(__file__).with_name("sandbox.sh")
    arguments = [folder.resolve(), source.TREE.resolve(), PLACE, *_mounts(), "--", *command]
    with open(folder / "log", "w") as log:
        try:
            return subprocess.run(
                [*NAMESPACES, "bash", script, *arguments],
                env={"HOME": str(Path.home()), "PATH": SYSTEM_PATH, **env},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                timeout=timeout,
            ).returncode
        except subprocess.TimeoutExpired:
            return None


def check():
    """Exit unless a command runs inside, sees only loopback, and fails to change a file outside its folder."""
    if os.geteuid():
        sys.exit("The targets run only in namespaces of their own, on overlays. Run this as root.")
    with tempfile.TemporaryDirectory(dir=source.FOLDER.resolve()) as temp:
        folder, outside = Path(temp, "run"), Path(temp, "outside")
        folder.mkdir()
        probe = 'touch "$1" && test "$(ip -o link show up | cut -d: -f2)" = " lo"'
        if run(["sh", "-c", probe, "sh", outside], folder, {}, 60) != 0 or outside.exists():
            log = (folder / "log").read_text()
            sys.exit(f"Cannot isolate the targets. That needs util-linux, ip, overlayfs and the right to mount.\n{log}")
