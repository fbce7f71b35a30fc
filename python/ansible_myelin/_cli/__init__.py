"""The `myelin` command. Each subcommand is imported only when it is chosen."""

import importlib
import io
import os
import signal
import sys
from typing import NoReturn

_COMMANDS = {
    "compare": "run a playbook on stock Ansible and on Myelin, and compare the results",
    "playbook": "run ansible-playbook with Myelin on",
    "agent": "run a playbook on a schedule, each time in a fresh process",
    "doctor": "check that Myelin can run here, and say how to fix what is wrong",
    "report": "show where a run's time went, or what changed between two runs",
}


def main() -> int:
    try:
        try:
            return _run_command()
        finally:
            # With no text, this flushes stdout only if there is one.
            print(end="", flush=True)
    except BrokenPipeError:
        # Python flushes both again as it exits.
        for descriptor in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        return 128 + signal.SIGPIPE


def _run_command() -> int:
    # No parser sees a command's arguments here: argparse would drop a `--` from them.
    command, *arguments = sys.argv[1:] or [""]
    if command not in _COMMANDS:
        _explain(command)
    if command in ("compare", "doctor", "report") and isinstance(sys.stdout, io.TextIOWrapper):
        # They print users' names, whatever the locale.
        sys.stdout.reconfigure(errors="backslashreplace")
    status: int = importlib.import_module(f"{__name__}.{command}").main(arguments)
    return status


def _explain(word: str) -> NoReturn:
    """Answer --help or --version, or say that `word` is no command."""
    from ansible_myelin._cli.parser import Parser

    parser = Parser(
        "myelin",
        usage="myelin [--help] [--version] COMMAND [ARGS]",
        description="A native process layer for Ansible controllers.",
        epilog="commands:\n" + "\n".join(f"  {name:<12}{summary}" for name, summary in _COMMANDS.items()),
    )
    parser.parse_known_args([word])
    cause = f"{word!r} is not a command" if word else "no command was given"
    parser.error(f"{cause}; choose from {', '.join(_COMMANDS)}")
