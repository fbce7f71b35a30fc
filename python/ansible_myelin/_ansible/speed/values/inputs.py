"""What the rendering of one text has read, with all that it rendered on the way."""

from typing import Any

from ansible.errors import AnsibleError

from ansible_myelin import _native
from ansible_myelin._ansible.speed.values.paths import Path

Reads = dict[Path, _native.Read]
_BYTES_FOR_READ = 50


class Inputs:
    __slots__ = ("hosts", "hostvars", "own")

    def __init__(self) -> None:
        self.own: Reads = {}
        # What was read through `hostvars`, in the order of first use. None stands for a name that is no host's.
        self.hosts: dict[str, Reads | None] = {}
        self.hostvars: Any = None

    def size(self) -> int:
        """Without the reads themselves, which are shared."""
        return _BYTES_FOR_READ * (4 + len(self.own) + sum(4 + len(reads or ()) for reads in self.hosts.values()))

    def add_hosts_of(self, other: "Inputs") -> None:
        self.hostvars = other.hostvars
        for name, reads in other.hosts.items():
            if reads is None:
                self.hosts[name] = None
            elif (present := self.hosts.get(name)) is None:
                self.hosts[name] = reads.copy()
            else:
                present.update(reads)

    def hosts_are_unchanged(self) -> bool:
        """Since it stops at the first difference, it asks only for hosts that rendering would ask for."""
        try:
            return all(map(self._is_unchanged, self.hosts, self.hosts.values()))
        except AnsibleError:
            # A cache miss. Rendering will meet the same error, and report it as stock does.
            return False

    def _is_unchanged(self, name: str, reads: Reads | None) -> bool:
        if name not in self.hostvars:
            return reads is None
        return reads is not None and (not reads or _native.Read.all_match(reads, self.hostvars[name]._vars))
