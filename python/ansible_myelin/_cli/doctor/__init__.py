"""`myelin doctor`: check that Myelin can run here, and say how to fix what is wrong."""

import dataclasses
import json
import os
import sys
import warnings

from ansible_myelin import _settings
from ansible_myelin._ansible.controller.configuration import ConfigurationError, read_configuration
from ansible_myelin._ansible.survey.outcome import Project
from ansible_myelin._cli.doctor import patches
from ansible_myelin._cli.doctor.checks import examine
from ansible_myelin._cli.doctor.finding import Finding
from ansible_myelin._cli.parser import Parser
from ansible_myelin._native import VERSION

_FORMAT_VERSION = 1


def main(arguments: list[str]) -> int:
    parser = Parser(
        "myelin doctor",
        description="Check that Myelin can run with this folder's Ansible configuration, and say how to fix problems.",
        epilog="Without PLAYBOOK it runs one ping task on this machine. It contacts no other.\n"
        "It exits with 1 if Myelin could not run.",
    )
    parser.add_argument(
        "playbook", metavar="PLAYBOOK", nargs="?", help="run no task, and say what in this project will cost speed"
    )
    parser.add_argument(
        "-i", "--inventory", action="append", default=[], help="an inventory whose variables to read with PLAYBOOK"
    )
    parser.add_argument(
        "-e", "--extra-vars", action="append", default=[], help="variables that loading PLAYBOOK needs, as in Ansible"
    )
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    parser.add_argument("--patches", action="store_true", help="list Myelin's patches, and whether each is on")
    options = parser.parse_args(arguments)
    as_json = options.json
    if options.playbook is None and (options.inventory or options.extra_vars):
        parser.error(f"--{'inventory' if options.inventory else 'extra-vars'} needs a PLAYBOOK")
    if options.patches and options.playbook is not None:
        parser.error("--patches takes no PLAYBOOK")
    if missing := [name for name in options.inventory if "," not in name and not os.path.exists(name)]:
        parser.error(f"the inventory {missing[0]!r} does not exist")
    # Python's warnings about Ansible's imports are no finding.
    warnings.simplefilter("ignore")
    if options.patches:
        return _list_patches(as_json)

    findings = []
    project = None if options.playbook is None else Project(options.playbook, options.inventory, options.extra_vars)
    for finding in examine(project):
        findings.append(finding)
        if not as_json:
            print(_format(finding), flush=True)
    can_run = all(finding.status != "error" for finding in findings)
    if as_json:
        checks = [dataclasses.asdict(finding) for finding in findings]
        document = {"format_version": _FORMAT_VERSION, "myelin_version": VERSION, "can_run": can_run, "checks": checks}
        print(json.dumps(document, indent=2))
    else:
        print("\nMyelin can run here." if can_run else "\nMyelin cannot run here until the errors above are fixed.")
    return 0 if can_run else 1


def _list_patches(as_json: bool) -> int:
    try:
        lines = list(patches.lines(_settings.load(read_configuration().file)))
    except (ConfigurationError, _settings.SettingsError, ImportError, AttributeError) as error:
        print(f"Myelin cannot list its patches: {error}\nRun `myelin doctor` to see what to do.", file=sys.stderr)
        return 1
    if as_json:
        listed = [dataclasses.asdict(line) for line in lines]
        print(json.dumps({"format_version": _FORMAT_VERSION, "myelin_version": VERSION, "patches": listed}, indent=2))
    else:
        print(*map(patches.text_of, lines), sep="\n")
    return 0


def _format(finding: Finding) -> str:
    head = f"{finding.status:<9}{finding.check:<15}"
    lines = finding.message.splitlines() + ([f"fix: {finding.fix}"] if finding.fix else [])
    return head + ("\n" + " " * len(head)).join(lines)
