import os
import subprocess
import sys

import pytest

from tests.packaging.installing import call
from tests.support.project import REPOSITORY


@pytest.fixture(scope="session", autouse=True)
def shared_cargo_target():
    """Every build then compiles only Myelin's own crate."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CARGO_TARGET_DIR", os.environ.get("CARGO_TARGET_DIR", str(REPOSITORY / "build" / "packaging")))
        yield


@pytest.fixture(scope="session")
def sdist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdist")
    call(sys.executable, "-m", "maturin", "sdist", "--out", folder, cwd=REPOSITORY)
    (path,) = folder.glob("*.tar.gz")
    return path


@pytest.fixture(scope="session")
def wheel(sdist, tmp_path_factory):
    """Built by pip from the source distribution, which is also how pip installs one."""
    folder = tmp_path_factory.mktemp("wheel")
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-cache-dir", "--wheel-dir", folder, sdist)
    (path,) = folder.glob("*.whl")
    return path


@pytest.fixture(scope="session")
def portable_wheel():
    """The one of `make wheel`."""
    wheels = list(REPOSITORY.glob("build/dist/*.whl"))
    assert len(wheels) == 1, "run `make wheel` first, or `make test-packaging`"
    return wheels[0]


@pytest.fixture(scope="session")
def git():
    """The last commit."""
    if subprocess.run(["git", "rev-parse", "HEAD"], cwd=REPOSITORY, capture_output=True).returncode:
        pytest.skip("this is not a git checkout")
    return f"git+{REPOSITORY.as_uri()}"
