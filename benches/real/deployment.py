"""One project, set up in a working folder, and its runs on fresh targets."""

import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

from benches.playbook import Run, measure
from benches.real.downloads import Downloads
from benches.real.projects import PROJECTS
from benches.sides import Side

TARGETS = Path(__file__).with_name("targets.sh")
CONFIG = """\
[defaults]
forks = {hosts}
remote_user = root
private_key_file = {folder}/key
host_key_checking = false
timeout = 120
# One line for each job, which is how jobs are counted.
show_per_host_start = true

[ssh_connection]
pipelining = true
control_path_dir = /dev/shm
ssh_common_args = -o UserKnownHostsFile=/dev/null
"""


class Deployment:
    """`source` is the folder that holds `ansible_myelin`: by default, where this interpreter finds it."""

    def __init__(self, project: str, hosts: int, downloads: Downloads, folder: Path, source: Path | None = None):
        self.project, self.hosts, self.downloads, self.folder = project, hosts, downloads, folder.absolute()
        self._programs = downloads.environment / "bin"
        self._command = PROJECTS[project](downloads, self._emptied("project"), hosts)
        (self.folder / "ansible.cfg").write_text(CONFIG.format(hosts=hosts, folder=self.folder))
        self._install(source or Path(importlib.util.find_spec("ansible_myelin").origin).parent.parent)

    def _emptied(self, name) -> Path:
        folder = self.folder / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        return folder

    def _install(self, source):
        """As pip would, with bytecode, but beside the environment, so that many trees can share that."""
        folder = self._emptied("python")
        for package in ("ansible_myelin", "ansible_collections/myelin"):
            shutil.copytree(source / package, folder / package, ignore=shutil.ignore_patterns("__pycache__"))
        subprocess.run([self._programs / "python", "-m", "compileall", "-q", folder], check=True)

    def run(self, side: Side, wrapper=(), delay: int | None = None) -> Run:
        """`wrapper` goes before the command: a profiler, or `env` and some settings. `delay` is in milliseconds."""
        report = self.folder / "report.json"
        report.unlink(missing_ok=True)
        environment = {
            "PATH": f"{self._programs}:/usr/local/bin:/usr/bin:/bin",
            "HOME": str(self._emptied("home")),
            "TMPDIR": "/dev/shm",
            "LC_ALL": "C.UTF-8",
            "ANSIBLE_CONFIG": str(self.folder / "ansible.cfg"),
            **({"PYTHONPATH": str(self.folder / "python")} if side.process_model else {}),
            **side.environment(report, self.downloads.site_packages),
            **self._command.environment,
        }
        script, *arguments = self._command.words
        return measure(
            f"{self.project} on {side.name}",
            side,
            report,
            prefix=[
                "env",
                f"DELAY={delay or ''}",
                f"PYTHON={sys.executable}",
                TARGETS,
                self.downloads.base,
                self.folder,
                str(self.hosts),
            ],
            command=[*wrapper, str(self._programs / "python"), str(self._programs / script), *arguments],
            environment=environment,
            output=str(self.folder / "output.txt"),
        )
