"""Sends each result to `myelin compare`, as digests. It is also the switch of the run with Myelin."""

import functools
import os
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

from ansible import constants, context
from ansible.errors import AnsibleError
from ansible.plugins.callback import CallbackBase
from ansible.utils.display import Display

from ansible_myelin._ansible.recording import names, results
from ansible_myelin._ansible.recording.channel import current as channel
from ansible_myelin._ansible.recording.coverage import Coverage
from ansible_myelin._comparison.recording import Entry, Subject, encode

try:
    channel.turn_on()
except AnsibleError as error:
    # The loader would make a warning of it and carry on.
    Display().error(str(error))
    sys.exit(1)


_CONTROLLERS_ACTIONS = frozenset(
    """
    add_host assert debug fail group_by include_role include_tasks include_vars meta pause set_fact set_stats
    validate_argument_spec
    """.split()  # noqa: SIM905
)


def _has_vault_password() -> bool:
    given = (context.CLIARGS.get(name) for name in ("vault_ids", "vault_password_files", "ask_vault_pass"))
    return any((*given, constants.DEFAULT_VAULT_PASSWORD_FILE, constants.DEFAULT_VAULT_IDENTITY_LIST))


def _status_of_item(item: Mapping[str, Any]) -> str:
    return next((word for word in ("unreachable", "failed", "skipped", "changed") if item.get(word)), "ok")


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "myelin_recorder"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._cpu_seconds = 0.0
        if _has_vault_password():
            channel.note_secrets()
        channel.send("loaded")
        self._coverage = Coverage()
        channel.count_coverage = self._coverage.figures

    def v2_playbook_on_start(self, playbook: Any) -> None:
        self._coverage.plays += playbook.get_plays()

    def v2_playbook_on_play_start(self, play: Any) -> None:
        self._coverage.current_play = play._uuid

    def v2_playbook_on_no_hosts_matched(self) -> None:
        self._coverage.plays_without_hosts.add(self._coverage.current_play)

    def v2_runner_on_ok(self, result: Any) -> None:
        self._guarded(self._result, result, "changed" if result.is_changed() else "ok")

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self._guarded(self._result, result, "ignored" if ignore_errors else "failed")

    def v2_runner_on_skipped(self, result: Any) -> None:
        self._guarded(self._result, result, "skipped")

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self._guarded(self._result, result, "unreachable")

    def v2_playbook_on_stats(self, stats: Any) -> None:
        self._guarded(self._recap, stats)
        # A rescued or ignored failure is in neither.
        stopped = [str(host) for host in stats.processed if stats.failures.get(host) or stats.dark.get(host)]
        channel.send("recap", [self._cpu_seconds, "ansible_myelin._native" in sys.modules, stopped])

    def _guarded(self, record: Callable[..., None], *args: Any) -> None:
        began = time.thread_time()
        try:
            record(*args)
        except Exception as error:
            # Ansible would warn and carry on, on both sides alike. The message could hold a value.
            channel.send("fault", type(error).__name__)
        self._cpu_seconds += time.thread_time() - began

    def _result(self, result: Any, status: str) -> None:
        task, host = results.member(result, "task"), str(results.member(result, "host").name)
        value, is_hidden = results.uncensored(result)
        # For good, since later tasks can use what this one registered.
        if is_hidden:
            channel.note_secrets()
        source = str(task.get_path())
        path = source.rpartition(":")[0]
        is_public = functools.partial(names.is_public_key, path) if channel.has_secrets else None
        title = names.title(task, path) if channel.has_secrets else str(task.get_name())
        subject = Subject(channel.digester.digest(source, str(task.action)), title, source)
        if status == "skipped" and results.is_skipped_by_check_mode(task, value):
            self._coverage.skipped_by_check_mode += 1
        if status in ("failed", "unreachable") and not (status == "unreachable" and task.ignore_unreachable):
            channel.send("failure", [host, subject, status, None if channel.has_secrets else results.message(value)])
        entry = Entry(
            subject, host, None, True, status, str(task.action).rpartition(".")[2] not in _CONTROLLERS_ACTIONS
        )
        self._coverage.note_result(task, entry)
        if items := results.items_of(value):
            value["results"] = f"{len(items)} items"
        self._send(entry, {"result": value}, is_public)
        for number, item in enumerate(items, 1):
            of_item = entry._replace(item=number, is_ordered=False, status=_status_of_item(item))
            self._send(of_item, {"result": item}, is_public)

    def _recap(self, stats: Any) -> None:
        for host in stats.processed:
            self._send(Entry(Subject("recap", "The recap"), str(host)), stats.summarize(host), None)
        is_public = functools.partial(names.is_public_key, os.devnull) if channel.has_secrets else None
        for host, custom in stats.custom.items():
            entry = Entry(Subject("set_stats", "Custom statistics"), None if host == "_run" else str(host))
            self._send(entry, custom, is_public)

    def _send(self, entry: Entry, value: Any, is_public: Callable[[str], bool] | None) -> None:
        digest, fields = encode(channel.digester, channel.digester.fields(value, is_public))
        channel.send("entry", [digest, *entry], fields)
