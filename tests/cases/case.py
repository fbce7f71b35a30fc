"""A folder that shows one fault. The first line of its `case.toml` says what must hold.

It has a `site.yml`, which asserts the right result on the usual inventory, or a `check.sh` or `check.py`, which exits
with 0 when all is right. The keys of `case.toml` are the fields of `Case`.
"""

import sys
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.project import BIN, RELEASE

FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Case:
    folder: Path
    # The first and the last release that have what the case uses.
    since: str = "2.16"
    until: str = "2.99"
    hosts: int = 1
    forks: int = 2
    strategy: str = "linear"
    # The first is the one that `make test` uses.
    models: list = field(default_factory=lambda: ["pool", "threading", "forking"])
    # Shell text around the command, which is "$@".
    wrap: str = 'exec "$@"'
    # @CASE@ is the copy's folder, and @SCRATCH@ is `scratch`.
    env: dict = field(default_factory=dict)
    exit: int = 0
    # The most jobs that may leave the kept workers.
    most_forked: int | None = None
    # Stock Ansible, or Mitogen alone, can fail it too.
    stock_fails: bool = False
    # Titles of processes that stay on purpose.
    leaves: list = field(default_factory=list)

    @classmethod
    def read(cls, folder):
        return cls(folder, **tomllib.loads((folder / "case.toml").read_text()))

    @property
    def is_playbook(self):
        return not any(self.folder.glob("check.*"))

    @property
    def suits_release(self):
        first, last = (tuple(map(int, end.split("."))) for end in (self.since, self.until))
        return first <= RELEASE <= last

    def run(self, make_project, model, env=None):
        """Run it on a copy, since some cases write beside their playbook."""
        project = make_project(hosts=self.hosts, forks=self.forks)
        project.copy(self.folder)
        own = {
            name: value.replace("@CASE@", str(project.folder)).replace("@SCRATCH@", str(project.scratch))
            for name, value in self.env.items()
        }
        if self.is_playbook:
            command = [BIN / "ansible-playbook", "site.yml"]
        else:
            (script,) = project.folder.glob("check.*")
            command = [sys.executable if script.suffix == ".py" else "bash", script]
        env = {"ANSIBLE_STRATEGY": self.strategy, **own, **(env or {})}
        mitogen = "mitogen" in self.strategy
        return project.run("/bin/bash", "-c", self.wrap, "bash", *command, model=model, mitogen=mitogen, env=env)


def every_case():
    return [Case.read(path.parent) for path in sorted(FOLDER.glob("*/*/case.toml"))]
