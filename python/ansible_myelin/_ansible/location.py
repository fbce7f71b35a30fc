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
    package: Path

    def __str__(self) -> str:
        return f"ansible-core {self.version} in {self.package.parent}"

    @property
    def version(self) -> str:
        try:
            return importlib.metadata.version("ansible-core")
        except importlib.metadata.PackageNotFoundError:
            return "of unknown version"

    @property
    def program(self) -> str:
        """Ansible looks for its helpers beside this. Those of pipx or of a distribution are not beside `myelin`."""
        # PREFIX/lib/pythonX.Y/site-packages/ansible
        installed = (prefix / "bin" / _PROGRAM for prefix in self.package.parents[3:4])
        return str(next(filter(Path.is_file, installed), Path(sys.argv[0]).parent / _PROGRAM))

    def doubt(self) -> str | None:
        """Why the user's `ansible-playbook` may not find Myelin."""
        usual = shutil.which(_PROGRAM)
        if usual and os.path.realpath(usual) != os.path.realpath(self.program):
            return f"{_PROGRAM} on PATH is {usual}, which may be another Ansible"
        is_in_virtualenv = sys.prefix != sys.base_prefix and Path(__file__).is_relative_to(sys.prefix)
        if is_in_virtualenv and not Path(self.program).is_relative_to(sys.prefix):
            return f"{self.program} is outside Myelin's virtualenv, so only `myelin playbook` can turn Myelin on"
        return None


def find() -> Location | None:
    spec = importlib.util.find_spec("ansible")
    return Location(Path(spec.origin).parent) if spec and spec.origin else None
