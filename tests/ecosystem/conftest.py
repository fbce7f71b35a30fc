"""These tests need a virtualenv with Myelin and the tools of requirements.txt."""

import pytest

SITE = """
    - name: Greet
      hosts: all
      gather_facts: false
      tasks:
        - name: Reach
          ansible.builtin.ping:
        - name: Count
          ansible.builtin.debug:
            msg: "{{ number }}"
"""


@pytest.fixture
def project(make_project):
    """Three hosts, and a playbook of two tasks."""
    project = make_project(hosts=3)
    project.write("site.yml", SITE)
    project.env["HOME"] = project.home
    return project
