"""Deciding which sets of patches can be on."""

from collections.abc import Callable, Iterable

from ansible_myelin._patching.patch_set import Need, PatchSet, register

NOT_WANTED = "the setting `optimisations` says so"


class Selection:
    def __init__(self, is_wanted: Callable[[str], bool], off: dict[str, str]) -> None:
        """`off` is given each optimisation that is off, and why."""
        self._is_wanted = is_wanted
        self.off = off
        # The first that has been found for each need.
        self.problems: dict[Need, str] = {}

    def examine(self, kinds: Iterable[type[PatchSet]]) -> None:
        """All but the optimisations. Where a name is missing, not even forking is known to work."""
        for kind in kinds:
            if kind.need in (Need.REPORT, Need.TRANSPORT):
                if problem := kind.problem():
                    self.problems.setdefault(kind.need, problem)
            elif kind.need is not Need.SPEED:
                for need, problem in ((kind.need, kind.changed()), (Need.EVERYTHING, kind.missing())):
                    if problem:
                        self.problems.setdefault(need, problem)

    def takes(self, kind: type[PatchSet]) -> bool:
        """Whether an optimisation is to be installed."""
        if not kind.releases:
            return False
        if why := (kind.problem() or kind.conflict()) if self._is_wanted(kind.name) else NOT_WANTED:
            self.off[kind.name] = why
        return not why

    def drop_conflicts(self) -> None:
        """Undo the optimisations that would skip a patch which another tool has made since."""
        for patch_set in list(register.installed):
            if patch_set.need is Need.SPEED and (conflict := patch_set.conflict()):
                patch_set.undo()
                self.off[patch_set.name] = conflict
