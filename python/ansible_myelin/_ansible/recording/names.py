"""Which names may be shown in a run that has secrets. A key or a task's name can be made from one."""

import functools
import re

_WORD = re.compile(r"\w+")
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
    """.split()  # noqa: SIM905
)


@functools.lru_cache(maxsize=64)
def _text_and_words(path: str) -> tuple[str, frozenset[str]]:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            text = file.read()
    except OSError:
        text = ""
    return text, frozenset(_WORD.findall(text))


def is_public(path: str, name: str) -> bool:
    """Whether anyone who can read the task's file could have seen `name`. A vault's file shows only its ciphertext."""
    text, words = _text_and_words(path)
    return name in _COMMON or (name in words if _WORD.fullmatch(name) else name in text)
