"""Mistakes in Myelin's own code, which Ansible would catch and turn into an ordinary failure or a warning."""

import dis
import os
import sys
from types import CodeType
from typing import Any

from ansible_myelin import _native

from . import findings

# Python gives this one to no particular kind of tool.
_TOOL = 4
_MISTAKES = (AssertionError, AttributeError, IndexError, NameError, TypeError)
_FOLDER = os.path.dirname(_native.__file__)


def _on_unwind(code: CodeType, offset: int, error: BaseException) -> None:
    trace = error.__traceback__
    if not (code.co_filename.startswith(_FOLDER) and isinstance(error, _MISTAKES) and trace and trace.tb_next is None):
        return
    # A stand-in passes on what its original lacks, and a wrapper passes on its caller's wrong arguments.
    is_passed_on = code.co_name.startswith("__") or dis.opname[code.co_code[trace.tb_lasti]] == "CALL_FUNCTION_EX"
    if not is_passed_on:
        findings.report("crash", f"Myelin raised {findings.origin(error)}")


def install() -> None:
    """Only from Python 3.12."""
    monitoring: Any = getattr(sys, "monitoring", None)
    if monitoring and monitoring.get_tool(_TOOL) is None:
        monitoring.use_tool_id(_TOOL, "myelin audit")
        monitoring.register_callback(_TOOL, monitoring.events.PY_UNWIND, _on_unwind)
        monitoring.set_events(_TOOL, monitoring.events.PY_UNWIND)
