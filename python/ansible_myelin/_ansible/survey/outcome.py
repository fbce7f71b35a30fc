"""What a survey of a project is given, and what it finds. Data only."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Project(NamedTuple):
    playbook: str
    inventories: list[str]
    extra_variables: list[str]


class Refusal(NamedTuple):
    """Why the playbook cannot be loaded."""

    message: str
    # An encrypted file was left out, and may hold what is missing.
    may_need_vault: bool = False


class Plugin(NamedTuple):
    kind: str
    name: str
    # Where it is first used.
    place: str = ""


class Strategy(NamedTuple):
    name: str
    place: str
    is_found: bool
    is_mitogens: bool = False
    # Why Myelin stands down in its plays.
    problem: str | None = None


@dataclass
class Survey:
    plays: int
    roles: int
    files: int
    # What was not read, and why.
    skipped: list[str]
    # Of playbooks and roles.
    folders: list[str] = field(default_factory=list)
    # Those of the variables that can override a setting that the project sets.
    variables: set[str] = field(default_factory=set)
    strategies: list[Strategy] = field(default_factory=list)
    # Unvetted plugins: those that have every job forked, and those that have only their own jobs forked.
    in_every_job: list[Plugin] = field(default_factory=list)
    forked: list[Plugin] = field(default_factory=list)
    # Other tools' patches, by what Myelin does about them.
    stand_down: list[str] = field(default_factory=list)
    wrapped: list[str] = field(default_factory=list)
    patching_modules: list[str] = field(default_factory=list)
    optimisations_off: dict[str, str] = field(default_factory=dict)
    pipelining: bool = True
    ssh_arguments: str = ""
