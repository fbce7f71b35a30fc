"""Change all that a fresh process would forget, and say what was found."""

import os

calls = []


def meddle():
    calls.append(None)
    found = f"call {len(calls)}, {os.environ.get('MEDDLED')}, {os.umask(0o77):o}, {os.getcwd()}"
    os.environ["MEDDLED"] = "meddled"
    os.chdir("/")
    return found
