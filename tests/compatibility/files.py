"""Have the installed Myelin write each of its kinds of file.

To record a release, run this with the Python that has it installed: python -m tests.compatibility.files FOLDER
"""

import sys
import tempfile
from pathlib import Path

from tests.support.project import Project

PROJECT = Path(__file__).parent / "project"
NAMES = ("report.json", "trace.json", "doctor.json", "state/last_run.json", "state/disabled.json", "state/lock")
# What 0.1.0 did not write.
LATER_NAMES = ("compare.json", "doctor_playbook.json")


def write(project):
    """Leave NAMES and LATER_NAMES in the folder of a project of two hosts, and return the run of the playbook."""
    project.copy(PROJECT)
    project.write("doctor.json", project.run("myelin", "doctor", "--json").expect(0).stdout)
    project.write("doctor_playbook.json", project.run("myelin", "doctor", "--json", "site.yml").expect(0).stdout)
    project.write("compare.json", project.run("myelin", "compare", "--json", "site.yml").expect(0).stdout)
    agent = ("myelin", "agent", "--state-dir", "state")
    run = project.run(*agent, "--once", "--detailed-exitcodes", "--", "site.yml").expect(2)
    project.run(*agent, "--disable", "moving house").expect(0)
    return run


def record(destination):
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(Path(scratch), Path(scratch), hosts=2)
        write(project)
        (destination / "state").mkdir(parents=True)
        for name in NAMES + LATER_NAMES:
            text = (project.folder / name).read_text()
            (destination / name).write_text(text.replace(scratch, "/srv").replace(sys.prefix, "/opt/ansible"))


if __name__ == "__main__":
    record(Path(sys.argv[1]))
