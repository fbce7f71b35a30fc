"""`myelin report`: a run's report for people, or what changed between two."""

import sys

from ansible_myelin._cli.parser import Parser
from ansible_myelin._cli.report import changes, one_run
from ansible_myelin._cli.report.reading import Report, ReportError, read
from ansible_myelin._insight.names import printable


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
        reports = [read(path, _use_every_value) for path in (options.file, options.later) if path is not None]
    except ReportError as error:
        print(f"myelin report: {error}", file=sys.stderr)
        return 2
    sections = one_run.sections(*reports) if options.later is None else changes.sections(*reports)
    print("\n\n".join("\n".join(map(printable, lines)) for lines in sections if lines))
    return 0


def _use_every_value(report: Report) -> None:
    one_run.sections(report)
    changes.sections(report, report)
