import os

import pytest

from ansible_myelin import _settings


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Give the settings for the text of an ansible.cfg and some environment variables."""
    for name in [name for name in os.environ if name.upper().startswith("MYELIN_")]:
        monkeypatch.delenv(name)

    def read(text="", **variables):
        (tmp_path / "ansible.cfg").write_bytes(text.encode())
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return _settings.load(str(tmp_path / "ansible.cfg"))

    return read


@pytest.fixture
def project(make_project):
    """One host, and a playbook whose only task is `first`."""
    project = make_project(hosts=1)
    project.write("site.yml", "- {hosts: all, gather_facts: false, tasks: [{name: first, debug: {msg: it ran}}]}")
    return project
