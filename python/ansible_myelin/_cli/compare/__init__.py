"""`myelin compare`: run a playbook on stock Ansible and on Myelin, and say whether the results are the same."""

import json
import signal
import sys
import traceback

from ansible_myelin._cli.compare import output
from ansible_myelin._cli.compare.comparison import CannotCompare, Comparison
from ansible_myelin._cli.compare.terminal import Terminal
from ansible_myelin._cli.parser import Parser
from ansible_myelin._insight.names import printable

_EXIT_CODES = {"same": 0, "different": 1, "incomplete": 2, "not_compared": 2}


def main(arguments: list[str]) -> int:
    parser = Parser(
        "myelin compare",
        usage="myelin compare [--apply] [--reset COMMAND] [--json] [ansible-playbook's arguments]",
        description="Run a playbook on stock Ansible and on Myelin, and say whether the results are the same and what\n"
        "was saved. It runs in check mode, in which tasks with `check_mode: false` and lookups still act.",
        epilog="It exits with 0 if the results are the same, and 1 if they differ. It exits with 2 if it could not\n"
        "compare them, or if the playbook ends early for a host on stock Ansible.",
    )
    parser.add_argument("--apply", action="store_true", help="apply the playbook for real, two or three times")
    parser.add_argument("--reset", metavar="COMMAND", help="a shell command that resets the targets between runs")
    parser.add_argument("--json", action="store_true", help="print the outcome as JSON")
    end = arguments.index("--") if "--" in arguments else len(arguments)
    options, ansibles = parser.parse_known_args(arguments[:end])
    if not ansibles + arguments[end + 1 :]:
        parser.error("no playbook was given")
    if options.apply and {"--check", "-C"} & set(ansibles):
        parser.error("--apply and --check contradict each other; leave one out")

    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    terminal = Terminal()
    comparison = Comparison(ansibles + arguments[end:], applies=options.apply, reset=options.reset, terminal=terminal)
    error = None
    try:
        comparison.carry_out()
    except CannotCompare as cause:
        error = str(cause)
    except KeyboardInterrupt:
        error = "It was interrupted."
    except BrokenPipeError:
        raise
    except OSError as cause:
        error = f"{cause}. Check the room in TMPDIR, and the limits on processes and open files."
    except Exception as bug:
        # Python would exit with 1, which means a difference.
        traceback.print_exc()
        error = f"Myelin has a bug ({type(bug).__name__}). Please report it."

    document = output.document(comparison, error)
    if error:
        for line in f"Could not compare. {error}".splitlines():
            terminal.say(line)
    if options.json:
        json.dump(document, sys.stdout, indent=2)
        print()
    else:
        for line in output.lines(document):
            print(printable(line))
    return _EXIT_CODES[document["verdict"]]
