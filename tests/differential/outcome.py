"""What a user can observe of a run, less what differs between two runs of stock Ansible.

The comparison is that of `myelin compare`. It has no control here, and more to compare: every event, the fields of
each task, the order of keys, and stdout.
"""

import contextlib
import functools
import json
import re

from ansible_myelin._comparison import fields
from ansible_myelin._comparison.differences import differences as differences_between
from ansible_myelin._comparison.recording import Entry, Recording, Subject, encode
from tests.support.run import whole_lines

MOST_IN_ONE_PLACE = 6

STAT_KEYS = ("atime", "mtime", "ctime", "inode", "version")
UNSTABLE = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?", "<time>"),
        (r"\b\d:\d\d:\d\d\.\d{6}", "<duration>"),
        (r"\bj\d+\.\d+|\b[0-9a-f]{16}\b", "<async job>"),
        (r"\brolled-[\d-]+", "<a playbook's own random value>"),
        # On 2.18, a timeout's result names the frame that it interrupted.
        (r"<frame at 0x[0-9a-f]+", "<frame at <address>"),
        (r"/pc/[0-9a-f]{10}", "/pc/<hash of the controller's pid>"),
        # The rest are for results that are printed as JSON.
        (rf'("(?:{"|".join(STAT_KEYS)})": )(?:[\d.]+|"\d+")', r'\1"<stat>"'),
        (r'("_original_basename": "[.a-z]+?)[a-z0-9_]{8}"', r'\1<random>"'),
        (r'  File \\"[^"]*/ansible_myelin/[^"]*", line \d+, in \S+?\\n(    .*?\\n)+', ""),
        # The console's prompt ends up in front of whichever host answers first.
        (r"\S+@\S+ \(\d+\)\[f:\d+\]\$ ", ""),
    ]
]
# Which hosts share a banner or an include depends on whose result arrives first. The events cover both.
DEPENDS_ON_ARRIVAL = ("TASK [", "RUNNING HANDLER [", "included: ")
MYELINS_OWN = "Myelin runs the loop of "


@functools.lru_cache(maxsize=4096)
def steady(text):
    text = fields.steady(text)
    for pattern, replacement in UNSTABLE:
        text = pattern.sub(replacement, text)
    return text


def steady_by_key(mapping):
    for key in mapping.keys() & STAT_KEYS:
        if re.fullmatch(r"[\d.]+", str(mapping[key])):
            mapping[key] = "<stat>"
    if isinstance(name := mapping.get("_original_basename"), str):
        mapping["_original_basename"] = re.sub(r"^([.a-z]+?)[a-z0-9_]{8}$", r"\1<random>", name)
    return mapping


DIGESTER = fields.Digester(b"", steady, keys_are_ordered=True)


def recording_of(run):
    recording = Recording()

    def add(title, value, host=None, *, kind="", is_ordered=False):
        entry = Entry(Subject(f"{kind} {steady(title)}", title), host, is_ordered=is_ordered)
        recording.add(entry, *encode(DIGESTER, DIGESTER.fields(value)))

    add("exit code", run.exit_code)
    for line in whole_lines(run.folder / "events.jsonl"):
        event = json.loads(line, object_hook=steady_by_key)
        kind, host = event["event"], event["host"]
        if kind == "stats":
            add("recap", json.loads(json.dumps(event, sort_keys=True)))
        else:
            is_ordered = bool(host) or not kind.endswith("task_start")
            add(event.get("task", kind), event, host, kind=kind, is_ordered=is_ordered)
    for title, text in (("warnings and errors", run.stderr), ("output", run.stdout)):
        lines = (
            line
            for line in steady(text).splitlines()
            if line and not line.startswith((*DEPENDS_ON_ARRIVAL, MYELINS_OWN))
        )
        recording.add_lines(DIGESTER, title, lines)
    return recording


def differences(expected, actual):
    """Describe the first few differences in each task on each host, and in each other aspect of a run."""
    with contextlib.closing(recording_of(expected)) as left, contextlib.closing(recording_of(actual)) as right:
        groups = {}
        for each in differences_between(left, right):
            groups.setdefault(place(each), []).append(each)
    return [
        f"--- {place(each)}: {each.field or each.key.identity}\n-{each.expected}\n+{each.actual}"
        for group in groups.values()
        for each in group[:MOST_IN_ONE_PLACE]
    ]


def place(difference):
    entry = difference.entry
    return f"{entry.subject.title} on {entry.host}" if entry.host else entry.subject.title
