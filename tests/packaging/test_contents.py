import tarfile
import zipfile

import pytest

from tests.support.project import REPOSITORY

pytestmark = [pytest.mark.long, pytest.mark.timeout(900)]


def files(folder, *suffixes, below=REPOSITORY):
    found = (path for path in (REPOSITORY / folder).rglob("*") if path.suffix in suffixes)
    return {str(path.relative_to(below)) for path in found}


def test_sdist_holds_the_sources_and_nothing_built(sdist):
    with tarfile.open(sdist) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    needed = {"Cargo.lock", "Cargo.toml", "LICENSE", "README.md", "pyproject.toml"}
    needed |= files("src", ".rs") | files("python", ".py", ".pyi", ".typed", ".yml")
    assert needed - names == set()
    assert [name for name in names if name.endswith((".so", ".pyc")) or name.startswith(("build/", "target/"))] == []


def test_wheel_holds_the_package_and_the_collection(wheel):
    assert "-cp311-abi3-" in wheel.name
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
    assert {
        "ansible_myelin/_native.abi3.so",
        "ansible_myelin/_native.pyi",
        "ansible_myelin/py.typed",
        "ansible_collections/myelin/core/meta/runtime.yml",
        "ansible_collections/myelin/core/plugins/callback/accelerate.py",
    } <= names
    assert any(name.endswith("/LICENSE") for name in names)
    # The folder ansible_collections is shared, so nothing of Myelin's may lie directly in it.
    own = ("ansible_myelin/", "ansible_myelin-", "ansible_collections/myelin/")
    assert [name for name in names if not name.startswith(own)] == []
