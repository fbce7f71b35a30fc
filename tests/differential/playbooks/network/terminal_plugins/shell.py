"""Treat a login shell as a network device."""

import re

from ansible.plugins.terminal import TerminalBase


class TerminalModule(TerminalBase):
    terminal_stdout_re = (re.compile(rb"[#$%] ?$"),)
    terminal_stderr_re = (re.compile(rb"not found"),)
