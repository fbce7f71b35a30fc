"""The configurations that are compared, and the environment that selects each."""

import importlib.util
from dataclasses import dataclass
from pathlib import Path

from benches.errors import BenchError


@dataclass(frozen=True)
class Side:
    name: str
    mitogen: bool
    pinned: bool = True
    process_model: str | None = None  # None: without Myelin.
    transport: str = "stock"

    def environment(self, report: Path, site_packages: Path | None = None) -> dict:
        variables = {}
        if self.mitogen:
            folder = mitogen_strategies(site_packages) if self.pinned else Path(__file__).parent / "plugins"
            variables["ANSIBLE_STRATEGY_PLUGINS"] = str(folder)
            variables["ANSIBLE_STRATEGY"] = "mitogen_linear" if self.pinned else "mitogen_unpinned"
        if self.process_model:
            variables["ANSIBLE_CALLBACKS_ENABLED"] = "myelin.core.accelerate"
            variables["MYELIN_PROCESS_MODEL"] = self.process_model
            variables["MYELIN_REQUIRED"] = "true"
            variables["MYELIN_REPORT"] = str(report)
        if self.transport != "stock":
            variables["MYELIN_TRANSPORT"] = self.transport
        return variables

    def is_compared_with(self, other: "Side") -> bool:
        """A Myelin side is set against the same controller without Myelin, and against the default model."""
        if self.transport != "stock":
            return other.name in ("stock", "mitogen+myelin")
        if not self.process_model or other.transport != "stock" or other == self or other.mitogen != self.mitogen:
            return False
        return other.process_model in (None, "pool")


def mitogen_strategies(site_packages: Path | None = None) -> Path:
    if site_packages:
        return site_packages / "ansible_mitogen" / "plugins" / "strategy"
    spec = importlib.util.find_spec("ansible_mitogen")
    if spec is None:
        raise BenchError("Mitogen is not installed: run `pip install mitogen`, or choose other --sides.")
    return Path(spec.origin).parent / "plugins" / "strategy"


def _all_sides():
    for base, mitogen in (("stock", False), ("mitogen", True)):
        yield Side(base, mitogen)
        if mitogen:
            yield Side("mitogen-unpinned", mitogen, pinned=False)
        yield Side(f"{base}+myelin", mitogen, process_model="pool")
        for model in ("forking", "threading"):
            yield Side(f"{base}+myelin-{model}", mitogen, process_model=model)
    yield Side("myelin-transport", False, process_model="pool", transport="mitogen")


SIDES = {side.name: side for side in _all_sides()}
