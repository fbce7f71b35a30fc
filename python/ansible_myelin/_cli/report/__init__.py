"""`myelin report`: a run's report for people, or what changed between two."""

import sys

from ansible_myelin._cli.parser import Parser
from ansible_myelin._cli.report import changes, one_run
from ansible_myelin._cli.report.reading import ReportError, read


def main(arguments: list[str]) -> int:
    parser = Parser(
        "myelin report",
        description="Show where a run's time went and what would shorten it, or what changed between two runs.",
        epilog="To write a report: MYELIN_REPORT=report.json myelin playbook site.yml",
    )
    parser.add_argument("file", metavar="FILE", help="a file that the setting `report` has written")
    parser.add_argument("later", metavar="LATER_FILE", nargs="?", help="another, to show what has changed since")
    options = parser.parse_args(arguments)
    try:
        report = read(options.file)
        sections = one_run.sections(report) if options.later is None else changes.sections(report, read(options.later))
    except ReportError as error:
        print(f"myelin report: {error}", file=sys.stderr)
        return 2
    text = "\n\n".join("\n".join(lines) for lines in sections if lines)
    print(text.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))
    return 0
