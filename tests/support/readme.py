"""The README's quick start, as a new user follows it."""

import re

from tests.support.project import REPOSITORY

INSTALL, *STEPS = re.findall(r"^```(sh|ini)\n(.*?)^```", (REPOSITORY / "README.md").read_text(), re.M | re.S)


def follow_quick_start(project):
    project.write("ansible.cfg", "")
    project.write("site.yml", "- {hosts: h1, gather_facts: false, tasks: [{name: Reach, ping: {}}]}")
    runs = []
    for language, text in STEPS:
        if language == "ini":
            project.write("ansible.cfg", text)
        else:
            # Only the README's own line asks for a summary where Myelin is on.
            env = {"ANSIBLE_CALLBACK_PLUGINS": None, "MYELIN_SUMMARY": 1 if "ENABLED=0" in text else None}
            runs.append(project.run("/bin/sh", "-ec", text, env=env).expect(0))
    compared, examined, reported, switched_off = runs
    assert "The same: 1 result on 1 host" in compared.stdout
    assert re.search(r"^ok +switch", examined.stdout, re.M)
    assert "Jobs by lane: 1 persistent" in reported.stdout and "Reach (site.yml:1)" in reported.stdout
    assert re.search(r"transport.* 1 mitogen", reported.stdout)
    assert "ok=1" in switched_off.stdout and "Myelin" not in switched_off.output
    assert reported.warnings == switched_off.warnings == []
