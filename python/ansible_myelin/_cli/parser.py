"""The argument parser that the commands share."""

import argparse
from typing import NoReturn

from ansible_myelin._cli.version import VERSION_LINE


class Parser(argparse.ArgumentParser):
    """Has --version, and reports a mistake in one line."""

    def __init__(
        self, prog: str, *, description: str, usage: str | None = None, epilog: str | None = None, error_status: int = 2
    ) -> None:
        super().__init__(
            prog, usage, description, epilog, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
        )
        self._error_status = error_status
        self.add_argument("--version", action="version", version=VERSION_LINE)

    def error(self, message: str) -> NoReturn:
        self.exit(self._error_status, f"{self.prog}: {message} (see {self.prog} --help)\n")
