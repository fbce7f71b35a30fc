"""Which Ansible the `myelin` command uses: the one that its own Python imports. Nothing here imports it."""

import dataclasses
import importlib.metadata
import importlib.util
import os
import shutil
import sys
from pathlib import Path

_PROGRAM = "ansible-playbook"
MISSING = (
    f"ansible-core is not installed for {sys.executable}. Install Myelin where Ansible is: with that environment's "
    "pip, with `pipx inject --include-apps`, or with `uv tool install --with`"
)


@dataclasses.dataclass(frozen=True)
class Location:
    version: str
    package: Path

    def __str__(self) -> str:
        return f"ansible-core {self.version} in {self.package.parent}"

    @property
    def program(self) -> str:
        """Ansible looks for its helpers beside this, and a distribution's are not beside `myelin`."""
        beside_ours = Path(os.path.realpath(sys.argv[0])).with_name(_PROGRAM)
        # PREFIX/lib/pythonX.Y/site-packages/ansible
        candidates = (beside_ours, *(prefix / "bin" / _PROGRAM for prefix in self.package.parents[3:4]))
        return str(next(filter(Path.is_file, candidates), beside_ours))

    def doubt(self) -> str | None:
        """What to tell a user whose `ansible-playbook` may be another."""
        usual = shutil.which(_PROGRAM)
        if usual is None or os.path.realpath(usual) == os.path.realpath(self.program):
            return None
        return f"{_PROGRAM} on PATH is {usual}, which may be another Ansible. Myelin is installed with {self}"


def find() -> Location | None:
    spec = importlib.util.find_spec("ansible")
    if spec is None or spec.origin is None:
        return None
    try:
        version = importlib.metadata.version("ansible-core")
    except importlib.metadata.PackageNotFoundError:
        version = "of unknown version"
    return Location(version, Path(spec.origin).parent)
