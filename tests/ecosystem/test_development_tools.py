import pytest

from tests.ecosystem.manual import NO_SWITCH, SWITCH, example

pytestmark = pytest.mark.long


def test_molecule(project):
    scenario = f"""\
  executor:
    args:
      ansible_playbook: [--inventory={project.folder}/inventory.json]
driver: {{name: default}}
prerun: false
scenario:
  test_sequence: [converge, idempotence]
"""
    project.write("molecule/default/molecule.yml", example("Molecule") + scenario)
    project.write("molecule/default/converge.yml", (project.folder / "site.yml").read_text())
    run = project.run("molecule", "test", model="pool", env=NO_SWITCH | {"ANSIBLE_CONFIG": None}).expect(0)
    assert run.output.count("PLAY RECAP") == 2
    assert run.lanes() == {"persistent": 6}


def test_pytest_ansible(project):
    project.write("conftest.py", example("pytest-ansible"))
    project.write(
        "test_hosts.py",
        """
        def test_ping(ansible_module):
            for word in ("one", "two"):
                answers = ansible_module.ping(data=word)
                assert [answer["ping"] for answer in answers.values()] == [word] * 3
        """,
    )
    hosts = ["--ansible-inventory", "inventory.json", "--ansible-host-pattern", "all"]
    run = project.run("pytest", *hosts, model="pool", env=NO_SWITCH).expect(0)
    assert "1 passed" in run.stdout
    assert run.lanes() == {"persistent": 6}


def test_ansible_lint(project):
    project.write("ansible.cfg", f"[defaults]\ncallbacks_enabled = {SWITCH}\n[myelin]\nrequired = yes\n")
    project.write("unnamed.yml", "- hosts: all\n  tasks: []\n")
    run = project.run("ansible-lint", "--offline", "--format=pep8", "--nocolor", "site.yml", "unnamed.yml").expect(2)
    (finding,) = run.stdout.splitlines()
    assert finding.startswith("unnamed.yml:1")
    assert "name[play]" in finding
