"""Each of Myelin's patches, and whether it would be on here."""

import importlib.util
from collections.abc import Iterator
from dataclasses import dataclass

from ansible_myelin import _install
from ansible_myelin._patching import Need, PatchSet, Selection, targets
from ansible_myelin._settings import Settings


@dataclass(frozen=True)
class Line:
    name: str
    is_optimisation: bool
    target: str
    reason: str
    processes: list[str]
    releases: str
    # None if it is on.
    off_because: str | None


def selection_for(settings: Settings, kinds: list[type[PatchSet]]) -> Selection:
    selection = Selection(settings.optimisations.includes, {})
    selection.examine(kinds)
    for kind in kinds:
        if kind.need is Need.SPEED:
            selection.takes(kind)
    return selection


def kinds_here() -> Iterator[tuple[list[type[PatchSet]], str | None]]:
    """The sets for Ansible and those for Mitogen, each with the reason why none of them is on, if there is one."""
    from ansible_myelin._ansible.compat import support
    from ansible_myelin._ansible.controller import configuration

    configuration.start_plugin_loader()
    yield _install.ansible_patch_sets(), support.problem()
    if importlib.util.find_spec("ansible_mitogen"):
        from ansible_myelin._mitogen import support as mitogen_support

        try:
            yield _install.mitogen_patch_sets(), mitogen_support.problem()
        except (ImportError, AttributeError):
            # The code that declares them builds on Mitogen's classes. The check of Mitogen says what is wrong.
            return


def lines(settings: Settings) -> Iterator[Line]:
    halves = list(kinds_here())
    for_all = halves[0][1] or selection_for(settings, halves[0][0]).problems.get(Need.EVERYTHING)
    for kinds, problem in halves:
        selection = selection_for(settings, kinds)
        for kind in kinds:
            why = selection.off.get(kind.name)
            if kind.need is Need.KEPT_WORKERS and (found := kind.problem() or selection.problems.get(kind.need)):
                why = f"{found}, so jobs are forked"
            if kind.need is Need.TRANSPORT:
                why = kind.problem()
            if kind.need is Need.REPORT:
                why = kind.problem() if settings.report or settings.summary else "no report or summary is asked for"
            if for_all or problem:
                why = f"Myelin stands down: {for_all or problem}"
            yield from _lines_of(kind, why)


def _lines_of(kind: type[PatchSet], why: str | None) -> Iterator[Line]:
    processes = [str(process.name).lower() for process in kind.processes]
    rows = [(targets.name_of(each.target), each.reason, each.releases) for each in kind.patches()]
    for target, reason, releases in rows or [("-", kind.purpose, kind.releases)]:
        span = releases if kind.releases and releases.is_limited else kind.releases
        yield Line(
            kind.name,
            kind.need is Need.SPEED,
            target,
            reason,
            processes,
            str(span),
            why if span else f"it is for {span}",
        )


def text_of(line: Line) -> str:
    state = f"off, because {line.off_because}" if line.off_because else "on"
    return f"{line.name}: {line.target} ({', '.join(line.processes)}): {line.reason}: {state}"
