"""Whether Myelin is switched on, and what has overridden the switch if it is not."""

import contextlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from ansible_myelin import _settings
from ansible_myelin._ansible.controller.configuration import Configuration
from ansible_myelin._cli.doctor.finding import Finding
from ansible_myelin._cli.doctor.trial import SWITCH
from ansible_myelin._insight.names import printable

_MODULE = "ansible_collections.myelin.core.plugins.plugin_utils.switch"
_VARIABLE = "the variable ANSIBLE_CALLBACKS_ENABLED"
_OFF = "only `myelin playbook` and `myelin agent` use Myelin"


def _file_that_switches_on(folders: Iterable[str]) -> str | None:
    for path in (path for folder in folders for path in sorted(Path(folder).glob("*.py")) if path.is_file()):
        with contextlib.suppress(OSError):
            if any(line.startswith(f"from {_MODULE} ") for line in path.read_text("utf-8-sig", "replace").splitlines()):
                return printable(str(path))
    return None


def check(configuration: Configuration, folders: list[str]) -> Finding:
    """`folders` are those of the playbook, which is first, and of its roles."""
    if not _settings.is_enabled(None):
        return Finding("switch", "warning", "off, whatever switches it on: MYELIN_ENABLED", "unset MYELIN_ENABLED")
    if not _settings.is_enabled(configuration.file):
        message = f"off, whatever switches it on: `enabled` in {configuration.file}"
        return Finding("switch", "warning", message, f"under [myelin] in {configuration.file}, set: enabled = true")
    from_environment = configuration.callbacks_origin.startswith("env")
    if SWITCH in configuration.callbacks:
        return Finding("switch", "ok", f"on, in {_VARIABLE if from_environment else configuration.callbacks_origin}")
    own = [os.path.join(folder, "callback_plugins") for folder in folders]
    if file := _file_that_switches_on([*own, *configuration.callback_folders]):
        return Finding("switch", "ok", f"on, in {file}")

    written = ",".join(configuration.callbacks)
    # In ansible.cfg a comment after a value must begin with " ;". Any other is part of the value, as are quotes.
    meant = re.findall(r"""[^\s,'"\[\]]+""", re.split("[#;]", written)[0])
    callbacks = ",".join(dict.fromkeys([*meant, SWITCH]))
    off = f"off: {_OFF}"
    if misread := next((name for name in configuration.callbacks if SWITCH in name), None):
        cause = "A comment needs a line of its own" if re.search("[#;]", written) else "Only commas separate names"
        off = printable(f"off: Ansible reads `{misread}` as one name. {cause}") + f".\nSo {_OFF}"
    export = f"export ANSIBLE_CALLBACKS_ENABLED={callbacks}"
    if SWITCH in configuration.callbacks_in_file:
        return Finding(
            "switch",
            "warning",
            f"overridden: {configuration.file} has the switch, but {_VARIABLE} replaces that list.\n"
            f"So {_OFF}, and `required` has no effect. If you set the variable yourself:\n{export}",
            f"in {printable(os.path.join(own[0], 'myelin.py'))}, write: from {_MODULE} import CallbackModule",
        )
    if from_environment:
        return Finding("switch", "warning", f"{off}; {_VARIABLE} overrides any file", export)
    fix = f"under [defaults] in {configuration.file or 'a new ansible.cfg'}, set: callbacks_enabled = {callbacks}"
    return Finding("switch", "warning", off, printable(fix))
