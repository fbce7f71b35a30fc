import os

import pytest

from tests.packaging.installing import CORE, SITE, Virtualenv, call
from tests.support import readme
from tests.support.project import REPOSITORY

pytestmark = [pytest.mark.long, pytest.mark.timeout(900)]


@pytest.mark.parametrize(
    ("installer", "origin", "beside"),
    [
        ("pip", "wheel", CORE),
        # It shares the folder ansible_collections with Myelin.
        ("uv", "wheel", "ansible"),
        ("uv", "git", CORE),
        ("pip", "git", CORE),
        ("uv", "sdist", CORE),
    ],
    ids=["pip-wheel-from-sdist", "uv-wheel-beside-ansible", "uv-git", "pip-git", "uv-sdist"],
)
def test_install_run_uninstall(request, make_project, tmp_path, installer, origin, beside):
    project = make_project(hosts=2)
    project.write("site.yml", SITE)
    project.env["PYTHONPATH"] = None
    virtualenv = Virtualenv(tmp_path / "venv")
    virtualenv.uv("install", beside)
    before = virtualenv.contents()
    manage = getattr(virtualenv, installer)

    manage("install", request.getfixturevalue(origin))
    imported = call(virtualenv.python, "-c", "import ansible_myelin; print(ansible_myelin.__file__)", cwd=tmp_path)
    assert imported.startswith(str(virtualenv.folder))
    switched = project.run(virtualenv.bin / "ansible-playbook", "site.yml", model="pool").expect(0)
    launched = project.run(
        virtualenv.bin / "myelin", "playbook", "site.yml", model="pool", env={"ANSIBLE_CALLBACKS_ENABLED": None}
    ).expect(0)
    for run in (switched, launched):
        assert run.total("ok") == 2
        assert run.lanes() == {"persistent": 2}

    manage("uninstall", "ansible-myelin")
    assert virtualenv.contents() == before
    # An empty folder could still be a package or a collection.
    assert not list(virtualenv.folder.glob("lib/*/site-packages/ansible_collections/myelin/*"))
    assert not list(virtualenv.folder.glob("lib/*/site-packages/ansible_myelin"))
    assert project.run(virtualenv.bin / "ansible-playbook", "site.yml").expect(0).total("ok") == 2


def test_the_readme_from_its_first_command(make_project, tmp_path):
    project = make_project(hosts=1)
    virtualenv = Virtualenv(tmp_path / "venv")
    virtualenv.uv("install", "pip", CORE)
    project.env |= {"PATH": f"{virtualenv.bin}:{os.environ['PATH']}", "PYTHONPATH": None}
    call("/bin/sh", "-ec", readme.INSTALL[1], cwd=REPOSITORY, env={"PATH": project.env["PATH"]})
    assert (virtualenv.bin / "myelin").exists()
    readme.follow_quick_start(project)
