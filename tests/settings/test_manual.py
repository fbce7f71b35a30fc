"""The tables of docs/settings.md say what the code declares."""

from ansible_myelin._pool.reasons import Reason
from ansible_myelin._settings import DECLARED
from tests.support.project import REPOSITORY


def rows(first_heading):
    page = (REPOSITORY / "docs/settings.md").read_text()
    (table,) = [block for block in page.split("\n\n") if block.startswith(f"| {first_heading} |")]
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in table.splitlines()[2:]]


def test_the_settings():
    assert rows("Setting") == [
        [f"`{name}`", f"`MYELIN_{name.upper()}`", f"`{each.default}`" if each.default else "unset", each.description]
        for name, each in DECLARED.items()
    ]


def test_the_reasons():
    table = rows("Reason")
    assert sorted(row[:2] for row in table) == sorted([f"`{reason.key}`", reason.value] for reason in Reason)
    assert all(advice for _, _, advice in table)
