"""`myelin doctor`: check that Myelin can run here, and say how to fix what is wrong."""

import dataclasses
import json

from ansible_myelin._cli.doctor.checks import examine
from ansible_myelin._cli.doctor.finding import Finding
from ansible_myelin._cli.parser import Parser
from ansible_myelin._native import VERSION

_FORMAT_VERSION = 1


def main(arguments: list[str]) -> int:
    parser = Parser(
        "myelin doctor",
        description="Check that Myelin can run with this folder's Ansible configuration, and say how to fix problems.",
        epilog="It runs one ping task on this machine, and contacts no other. It exits with 1 if Myelin could not run.",
    )
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    as_json = parser.parse_args(arguments).json

    findings = []
    for finding in examine():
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


def _format(finding: Finding) -> str:
    head = f"{finding.status:<9}{finding.check:<15}"
    lines = finding.message.splitlines() + ([f"fix: {finding.fix}"] if finding.fix else [])
    return head + ("\n" + " " * len(head)).join(lines)
