"""Which release of each upstream project is installed, and spans of ansible-core's."""

import functools
import importlib
import re
from dataclasses import dataclass

# Each top-level package, with its distribution and the module that has its version.
PROJECTS = {
    "ansible": ("ansible-core", "ansible.release"),
    "ansible_mitogen": ("mitogen", "mitogen"),
    "mitogen": ("mitogen", "mitogen"),
    "jinja2": ("jinja2", "jinja2"),
}


@functools.cache
def series_of(package: str) -> tuple[int, ...]:
    version = importlib.import_module(PROJECTS[package][1]).__version__
    return tuple(int(number) for number in re.findall(r"\d+", str(version))[:2])


@dataclass(frozen=True)
class Releases:
    """A span of ansible-core's series. It is true if the installed one is in it."""

    first: tuple[int, int] | None = None
    last: tuple[int, int] | None = None
    # For a feature that came in the middle of a series: whether the installed release has it.
    has_feature: bool = True

    def __bool__(self) -> bool:
        installed = series_of("ansible")
        return self.has_feature and (self.first or installed) <= installed <= (self.last or installed)

    @property
    def is_limited(self) -> bool:
        return self != EVERY_RELEASE

    def __str__(self) -> str:
        first, last = (end and f"{end[0]}.{end[1]}" for end in (self.first, self.last))
        span = f"{first} to {last}" if first and last else f"{first} and later" if first else f"{last} and earlier"
        some = "" if self.has_feature else "some releases of "
        return f"{some}ansible-core {span}" if first or last else "every release"


EVERY_RELEASE = Releases()
