"""What a user can observe of a run, less what differs between two runs of stock Ansible."""

import difflib
import json
import re
from collections import defaultdict

MOST_LINES = 30

UNSTABLE = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?", "<time>"),
        (r"\b\d:\d\d:\d\d\.\d{6}", "<duration>"),
        (r'("(?:[amc]time|inode|version)": )(?:[\d.]+|"\d+")', r'\1"<stat>"'),
        (r"ansible-(tmp-[\d.]+-\d+-\d+|local-\w+)", "<temporary folder>"),
        (r"(<temporary folder>/(tmp|\.))[a-z0-9_]{8}", r"\1<random>"),
        (r"ansible_mitogen_(action|runner)_\w+", "<temporary folder>"),
        (r"(ansible_[\w.]+_payload_)\w{8}", r"\1<random>"),
        (r'("_original_basename": "[.a-z]+?)[a-z0-9_]{8}"', r'\1<random>"'),
        (r"\bj\d+\.\d+|\b[0-9a-f]{16}\b", "<async job>"),
        (r"\brolled-[\d-]+", "<a playbook's own random value>"),
        # On 2.18, a timeout's result names the frame that it interrupted.
        (r"<frame at 0x[0-9a-f]+", "<frame at <address>"),
        (r"/pc/[0-9a-f]{10}", "/pc/<hash of the controller's pid>"),
        # A traceback, as JSON, also has the frames of Myelin's wrappers.
        (r'  File \\"[^"]*/ansible_myelin/[^"]*", line \d+, in \S+?\\n(    .*?\\n)+', ""),
        # The console's prompt ends up in front of whichever host answers first.
        (r"\S+@\S+ \(\d+\)\[f:\d+\]\$ ", ""),
    ]
]
# Which hosts share a banner or an include depends on whose result arrives first. The events cover both.
DEPENDS_ON_ARRIVAL = ("TASK [", "RUNNING HANDLER [", "included: ")


def steady(text):
    for pattern, replacement in UNSTABLE:
        text = pattern.sub(replacement, text)
    return text


def printed(text):
    """Hosts print side by side, so only the lines can be compared, and not their order."""
    return sorted(line for line in steady(text).splitlines() if line and not line.startswith(DEPENDS_ON_ARRIVAL))


def outcome(run):
    """{aspect: [entry, ...]}. Events are compared as text, so that 1, 1.0 and true differ, as does key order."""
    aspects = defaultdict(list)
    aspects["exit code"].append(str(run.exit_code))
    for event in run.events:
        if event["event"] == "stats":
            aspects["recap"].append(json.dumps(event, indent=1, sort_keys=True))
        elif event["host"]:
            aspects[f"events of {event['host']}"].append(steady(json.dumps(event, indent=1)))
        elif event["event"].endswith("task_start"):
            aspects["tasks started"].append(json.dumps(event))
        else:
            aspects["events of the playbook"].append(json.dumps(event))
    aspects["tasks started"].sort()
    aspects["warnings and errors"] = printed(run.stderr)
    aspects["output"] = printed(run.stdout)
    return aspects


def differences(expected, actual):
    """Describe each aspect in which two runs differ."""
    left, right = outcome(expected), outcome(actual)
    return [describe(name, left[name], right[name]) for name in sorted({*left, *right}) if left[name] != right[name]]


def describe(aspect, expected, actual):
    first = next((one for one, other in zip(expected, actual, strict=False) if one != other), "")
    task = re.search(r'"task": (".*")', first)
    before, after = ("\n".join(entries).splitlines() for entries in (expected, actual))
    lines = list(difflib.unified_diff(before, after, lineterm="", n=1))[2:]
    heading = f"--- {aspect}" + (f", first at task {task[1]}" if task else "")
    return "\n".join([heading, *(line[:300] for line in lines[:MOST_LINES])])
