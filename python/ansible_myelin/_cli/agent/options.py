"""The agent's command line."""

import argparse
import dataclasses
import os
from pathlib import Path

from ansible_myelin import _durations
from ansible_myelin._cli.agent.result import COULD_NOT_RUN
from ansible_myelin._cli.parser import Parser

_DEFAULT_INTERVAL = 30 * 60
_LONGEST_DURATION_DAYS = 3650


@dataclasses.dataclass(frozen=True)
class Options:
    playbook_args: list[str]
    interval: float
    splay: float
    timeout: float | None
    state_dir: Path
    once: bool
    detailed_exitcodes: bool
    disable: str | None
    enable: bool


def parse(arguments: list[str]) -> Options:
    split = arguments.index("--") if "--" in arguments else len(arguments)
    playbook_args = arguments[split + 1 :]
    parser = _parser()
    given, unknown = parser.parse_known_args(arguments[:split])
    if unknown:
        parser.error(f"{unknown[0]!r} is not an option of the agent; ansible-playbook's arguments go after --")
    if given.disable is not None or given.enable:
        if playbook_args:
            parser.error("--disable and --enable run no playbook; leave out what follows --")
        if given.disable is not None and not given.disable.strip():
            parser.error("--disable needs a reason, for whoever finds the agent paused")
    elif not playbook_args:
        parser.error("no playbook was given; name it after --, as in: myelin agent -- site.yml")
    if given.detailed_exitcodes and not given.once:
        parser.error("--detailed-exitcodes needs --once")
    return Options(playbook_args=playbook_args, **vars(given))


def _parser() -> Parser:
    parser = Parser(
        "myelin agent",
        usage="myelin agent [OPTIONS] -- PLAYBOOK_ARGS",
        description="Run ansible-playbook PLAYBOOK_ARGS on a schedule, each time in a fresh process with Myelin on.",
        epilog="A TIME is like 90, 30m, 1h or 1d. SIGUSR1 starts a run now. SIGTERM stops the run and the agent.",
        # The usual 2 would mean "changes" under --detailed-exitcodes.
        error_status=COULD_NOT_RUN,
    )
    add = parser.add_argument
    add(
        "--interval",
        metavar="TIME",
        type=_positive_seconds,
        default=_DEFAULT_INTERVAL,
        help="from one run's start to the next (default: 30m)",
    )
    add("--splay", metavar="TIME", type=_seconds, default=0, help="delay each run by a random time up to this")
    add("--timeout", metavar="TIME", type=_positive_seconds, help="stop a run that takes longer than this")
    add(
        "--state-dir",
        metavar="FOLDER",
        type=_folder,
        default=os.path.join(os.environ.get("XDG_STATE_HOME") or "~/.local/state", "myelin"),
        help="where the lock and the last run's record are kept (default: %(default)s)",
    )
    add(
        "--detailed-exitcodes",
        action="store_true",
        help="with --once, exit 0 for no change, 2 for changes, 4 for failures, 6 for both, 1 if it could not run",
    )
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--once", action="store_true", help="run one pass in this process, and exit with the playbook's code")
    mode("--disable", metavar="REASON", help="pause the runs of every agent that uses the state folder")
    mode("--enable", action="store_true", help="resume them")
    return parser


def _seconds(text: str) -> float:
    seconds = _durations.seconds(text)
    if seconds is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not a time; write it like 90, 30m or 1h")
    if seconds > _LONGEST_DURATION_DAYS * 24 * 3600:
        raise argparse.ArgumentTypeError(f"{text!r} is too long; the most is {_LONGEST_DURATION_DAYS}d")
    return seconds


def _positive_seconds(text: str) -> float:
    if seconds := _seconds(text):
        return seconds
    raise argparse.ArgumentTypeError("the time must be more than 0")


def _folder(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("the folder's name is empty")
    return Path(os.path.expanduser(text)).absolute()
