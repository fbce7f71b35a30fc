"""What the report's advice needs to know of Ansible: which loops could be quicker, and which variables hold facts."""

import re
from typing import Any

from ansible_myelin._ansible.compat import loop_items
from ansible_myelin._ansible.loops import dependence
from ansible_myelin._ansible.loops.patches import VARIABLE
from ansible_myelin._insight.meter import ONE_CALL, SIDE_BY_SIDE

# These take a list of packages, and a lock.
_PACKAGE_MANAGERS = frozenset({"apk", "apt", "dnf", "dnf5", "package", "pacman", "pip", "yum", "zypper"})
_NAMES_OF_PACKAGES = ("name", "package", "pkg")
# The items of these usually edit one file.
_EDITORS = re.compile(
    r"apt_\w+|authorized_key|\w+infile|cron|group|ini_file|iptables|known_hosts|mount|replace|sysctl|user"
)
_FACT = re.compile(r"(ansible|facter|ohai)_.*|(host)?vars|gather_subset|module_setup")
# Magic and connection variables.
_NO_FACT = re.compile(
    r"""ansible_(
        (become|loop|parent|play|role)(_.*)? | ssh_(?!host_key_).* | (check|diff)_mode | (run|skip)_tags
        | collection_name | config_file | connection | failed_(result|task) | forks | host | index_var | limit | managed
        | password | playbook_python | port | python_interpreter | search_path | user | verbosity | version
    )""",
    re.VERBOSE,
)


def may_be_fact(name: object) -> bool:
    """Or may hold some, as `hostvars` does."""
    return isinstance(name, str) and bool(_FACT.fullmatch(name)) and not _NO_FACT.fullmatch(name)


def for_loop(executor: Any, task: Any, arguments: dict[str, Any], action: Any) -> str | None:
    """`arguments` are the task's, as they are written. `action` is the plugin that ran its first item."""
    module = str(task.action).rpartition(".")[2]
    if module in _PACKAGE_MANAGERS:
        item = str(task.loop_control.loop_var)
        # An inline vault is no `str`, and making it one would decrypt it.
        texts = [*arguments.items(), *(("when", each) for each in task.when)]
        uses = [(key, "".join(text.split())) for key, text in texts if isinstance(text, str) and item in text]
        return ONE_CALL if any(uses == [(key, f"{{{{{item}}}}}")] for key in _NAMES_OF_PACKAGES) else None
    if _EDITORS.fullmatch(module) or VARIABLE in loop_items.variables(executor):
        return None
    return None if dependence.objection_to_keywords(task) or dependence.objection_to_plugins(action) else SIDE_BY_SIDE
