"""The integration targets of the installed ansible-core, from its source distribution."""

import importlib.metadata
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.support.project import REPOSITORY

VERSION = importlib.metadata.version("ansible-core")
DOWNLOADS = REPOSITORY / "build" / "upstream"
FOLDER = DOWNLOADS / VERSION


def _archive():
    pattern = f"ansible?core-{VERSION}.tar.gz"
    if not any(DOWNLOADS.glob(pattern)):
        # uv cannot download without installing.
        download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--no-binary=ansible-core"]
        if subprocess.run([*download, f"--dest={DOWNLOADS}", f"ansible-core=={VERSION}"]).returncode:
            sys.exit(f"Cannot download the source of ansible-core {VERSION}. This needs pip in {sys.prefix}.")
    return next(DOWNLOADS.glob(pattern))


def integration_targets():
    targets = FOLDER / "targets"
    if not targets.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        with tarfile.open(_archive()) as archive, tempfile.TemporaryDirectory(dir=FOLDER) as unpacked:
            wanted = [member for member in archive if "/test/integration/targets/" in member.name]
            archive.extractall(unpacked, wanted, filter="tar")
            next(Path(unpacked).glob("*/test/integration/targets")).rename(targets)
    return targets
