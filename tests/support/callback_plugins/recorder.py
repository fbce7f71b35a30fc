"""Write every callback event as one line of JSON to the file that RECORDER_FILE names."""

import json
import os
from collections.abc import Mapping, Set

from ansible.plugins.callback import CallbackBase

RESULT_EVENTS = (
    "runner_on_ok",
    "runner_on_failed",
    "runner_on_skipped",
    "runner_on_unreachable",
    "runner_item_on_ok",
    "runner_item_on_failed",
    "runner_item_on_skipped",
    "runner_retry",
    "runner_on_async_poll",
    "runner_on_async_ok",
    "runner_on_async_failed",
    "on_file_diff",
)
TASK_FIELDS = (
    "action",
    "args",
    "become",
    "become_user",
    "check_mode",
    "connection",
    "delegate_facts",
    "delegate_to",
    "diff",
    "environment",
    "ignore_errors",
    "ignore_unreachable",
    "loop",
    "no_log",
    "notify",
    "register",
    "retries",
    "run_once",
    "tags",
    "timeout",
    "vars",
    "when",
)


def plain(value):
    """Reduce a value to JSON, keeping the name of any type that JSON would hide."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {key if isinstance(key, str) else repr(key): plain(each) for key, each in value.items()}
    if isinstance(value, list):
        return [plain(each) for each in value]
    if isinstance(value, tuple):
        return {"<tuple>": [plain(each) for each in value]}
    if isinstance(value, Set):
        return {"<set>": sorted(map(repr, value))}
    if hasattr(value, "fattributes"):
        return {name: plain(getattr(value, name)) for name in value.fattributes}
    if type(value).__repr__ is object.__repr__:
        return f"<{type(value).__name__}>"
    return repr(value)


def member(result, name):
    """Newer releases made the members of a result public."""
    return getattr(result, name if hasattr(result, name) else f"_{name}")


def fields_of(task):
    fields = {name: plain(getattr(task, name)) for name in TASK_FIELDS}
    # Ansible gathers tags in a set.
    return {**fields, "tags": sorted(map(str, fields["tags"] or ()))}


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "recorder"

    def record(self, event, host=None, **details):
        line = json.dumps({"event": event, "host": host, **plain(details)})
        with open(os.environ["RECORDER_FILE"], "a") as file:
            file.write(line + "\n")

    def v2_playbook_on_play_start(self, play):
        self.record("play_start", play=play.get_name())

    def v2_playbook_on_task_start(self, task, is_conditional):
        self.record("task_start", task=task.get_name())

    def v2_playbook_on_handler_task_start(self, task):
        self.record("handler_task_start", task=task.get_name())

    def v2_playbook_on_no_hosts_matched(self):
        self.record("no_hosts_matched")

    def v2_playbook_on_no_hosts_remaining(self):
        self.record("no_hosts_remaining")

    def v2_playbook_on_notify(self, handler, host):
        self.record("notify", host.name, task=handler.get_name())

    def v2_playbook_on_include(self, included_file):
        for host in included_file._hosts:
            self.record("include", host.name, file=included_file._filename, vars=included_file._vars)

    def v2_runner_on_start(self, host, task):
        self.record("runner_on_start", host.name, task=task.get_name())

    def v2_playbook_on_stats(self, stats):
        self.record("stats", recap={host: stats.summarize(host) for host in stats.processed}, custom=stats.custom)


def recorder_of(event):
    def method(self, result, ignore_errors=None):
        task = member(result, "task")
        self.record(
            event,
            member(result, "host").name,
            task=task.get_name(),
            result=member(result, "result"),
            fields=fields_of(task),
            ignore_errors=ignore_errors,
        )

    method.__name__ = f"v2_{event}"
    return method


for name in RESULT_EVENTS:
    setattr(CallbackModule, f"v2_{name}", recorder_of(name))
