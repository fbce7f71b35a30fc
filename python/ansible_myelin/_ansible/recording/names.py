"""Which names may be shown in a run that has secrets. A key or a task's name can be made from one."""

import functools
import re
from collections.abc import Mapping
from typing import Any

# What a file has as a key, or as the `var` of `debug`. Its values may be what `no_log` is there to hide.
_KEY = re.compile(r"""(?<![\w.-])([\w.-]++)['"]? *[:=]""")
_PRINTED = re.compile(r"""\bvar['"]? *[:=] *['"]?([\w.]+)""")
# What modules commonly return.
_COMMON = frozenset(
    """
    _raw_params _uses_shell after after_header ansible_facts ansible_index_var ansible_job_id ansible_loop
    ansible_loop_var atime attempts attributes backup_file before before_header block_available block_used changed
    checksum cmd content ctime data date delta dest diff elapsed end exception exists failed failed_when_result
    false_condition files finished gid group include include_args inode inode_available inode_used invocation item json
    md5sum mode module_args module_stderr module_stdout msg mtime name owner path prepared rc result results size
    size_available skip_reason skipped src start started stat state status stderr stderr_lines stdout stdout_lines stop
    uid unreachable url warnings ansible_date_time ansible_env ansible_loadavg ansible_memfree_mb ansible_memory_mb
    ansible_mounts ansible_swapfree_mb ansible_uptime_seconds SSH_CLIENT SSH_CONNECTION SSH_TTY SUDO_COMMAND
    XDG_SESSION_ID
    ansible_processor_nproc
    """.split()  # noqa: SIM905
)


@functools.lru_cache(maxsize=64)
def _text_and_keys(path: str) -> tuple[str, frozenset[str]]:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            text = file.read()
    except OSError:
        text = ""
    return text, frozenset(_KEY.findall(text) + _PRINTED.findall(text))


def is_public_key(path: str, key: str) -> bool:
    return key in _COMMON or key in _text_and_keys(path)[1]


def title(task: Any, path: str) -> str:
    """The task's name before templating. A vault's file has only ciphertext, so its tasks go by their actions."""
    written = task._ds.get("name") if isinstance(getattr(task, "_ds", None), Mapping) else None
    return str(written if isinstance(written, str) and written in _text_and_keys(path)[0] else task.action)
