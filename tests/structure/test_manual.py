import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.readme import follow_quick_start

ROOT = Path(__file__).parents[2]
PLAY = "- {hosts: all, gather_facts: false, tasks: [ping: {}]%s}"


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def test_the_readmes_quick_start(project):
    """But for installing, with which tests/packaging begins."""
    pytest.importorskip("mitogen")
    follow_quick_start(project)


def test_children_and_results():
    output = subprocess.check_output([sys.executable, "-c", examples("docs/python.md", "python")[0]], text=True)
    assert output == "[0, 1, 4]\n[0, 0, 0]\n"


def test_the_strategy_plugin(project):
    project.write("strategy_plugins/myelin_mitogen.py", examples("docs/python.md", "python")[1])
    project.write("site.yml", PLAY % ", strategy: myelin_mitogen")
    run = project.playbook("site.yml", model="pool", mitogen=True, env={"ANSIBLE_CALLBACKS_ENABLED": None})
    assert (run.exit_code, run.lanes()) == (0, {"persistent": 6})


def test_every_page_is_listed_and_every_link_resolves():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = {page: re.findall(r"\]\((?!http)([^)#]+)", page.read_text()) for page in pages}
    assert [(page.name, link) for page in pages for link in links[page] if not (page.parent / link).exists()] == []
    assert {f"docs/{page.name}" for page in pages[1:]} <= set(links[ROOT / "README.md"])
