"""The source distribution of the installed ansible-core, and the libraries that its targets would fetch."""

import importlib.metadata
import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.support.project import REPOSITORY

VERSION = importlib.metadata.version("ansible-core")
DOWNLOADS = REPOSITORY / "build" / "upstream"
FOLDER = DOWNLOADS / f"{VERSION}-{sys.implementation.cache_tag}"
# Apart from the environment, where passlib would change how the other suites hash passwords.
LIBRARIES = FOLDER / "libraries"
WANTED = ("passlib==1.7.4", "pexpect==4.8.0", "toml", "tomli", "tomli_w")
TREE = FOLDER / "source"


def _pip(*args):
    if subprocess.run([sys.executable, "-m", "pip", "--quiet", *args]).returncode:
        sys.exit(f"Cannot download {args[-1]}. This needs pip in {sys.prefix}.")


def _archive():
    pattern = f"ansible?core-{VERSION}.tar.gz"
    if not any(DOWNLOADS.glob(pattern)):
        _pip("download", "--no-deps", "--no-binary=ansible-core", f"--dest={DOWNLOADS}", f"ansible-core=={VERSION}")
    return next(DOWNLOADS.glob(pattern))


def pinned_by(script):
    """A folder for each version that a target's script asks pip for. With any other, pip would need the network."""
    pins = re.findall(r"\w+==[\d.]+", script.read_text()) if script.exists() else ()
    return {pin: FOLDER.resolve() / "pinned" / pin for pin in pins}


def fetch():
    FOLDER.mkdir(parents=True, exist_ok=True)
    if not TREE.exists():
        with tarfile.open(_archive()) as archive, tempfile.TemporaryDirectory(dir=FOLDER) as unpacked:
            archive.extractall(unpacked, filter="tar")
            next(Path(unpacked).iterdir()).rename(TREE)
    wanted = [(requirement, LIBRARIES) for requirement in WANTED]
    for script in TREE.glob("test/integration/targets/*/runme.sh"):
        wanted += pinned_by(script).items()
    for requirement, folder in wanted:
        if not (folder / requirement.partition("=")[0]).exists():
            _pip("install", f"--target={folder}", requirement)


def installed():
    """The names of the distributions that a target finds."""
    return {each.name.lower() for each in importlib.metadata.distributions(path=[*sys.path, str(LIBRARIES)])}
