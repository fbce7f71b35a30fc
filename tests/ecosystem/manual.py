import re

from tests.support.project import REPOSITORY

SWITCH = "myelin.core.accelerate"
EXAMPLES = REPOSITORY / "examples"
# For a run in which the example under test has to turn Myelin on.
NO_SWITCH = {"ANSIBLE_CALLBACKS_ENABLED": None}


def example(heading):
    """The first code block under a heading of docs/integrations.md."""
    page = (REPOSITORY / "docs/integrations.md").read_text()
    return re.search(rf"^## {heading}\n.*?^```\w+\n(.*?)^```", page, re.M | re.S)[1]
