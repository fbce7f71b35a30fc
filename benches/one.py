"""Prints a script that runs one workload on one side, and keeps its SSH server up until Ctrl-C or SIGTERM.

Give the script a profiler's command as its arguments. Or give that command here, after `--`, to run it once:

  python -m benches.one mixed mitogen+myelin -- py-spy record --subprocesses -o mixed.svg --
"""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

from benches.lab import Lab
from benches.playbook import WORKLOADS, Invocation, Playbook
from benches.session import FORKS, HOSTS
from benches.sides import SIDES
from benches.suites import third_party


def parse_arguments(words):
    parser = argparse.ArgumentParser(
        prog="python -m benches.one", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workload", choices=sorted(path.stem for path in WORKLOADS.glob("*.yml")))
    parser.add_argument("side", choices=SIDES)
    parser.add_argument("--hosts", type=int, default=HOSTS)
    parser.add_argument("--forks", type=int, default=FORKS)
    parser.add_argument("--local", action="store_true", help="use the local connection in place of SSH")
    parser.add_argument("-e", action="append", default=[], metavar="NAME=VALUE", help="a playbook variable")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="write the script, as run.sh, and the report here")
    return parser.parse_args(words)


def main():
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else None
    options = parse_arguments(words[:split])
    if options.workload == "third_party":
        playbook = third_party.playbook(options.hosts, options.forks)
    else:
        arguments = tuple(f"--extra-vars={setting}" for setting in options.e)
        playbook = Playbook(options.workload, options.hosts, options.forks, not options.local, arguments=arguments)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Lab(options.keep) as lab, contextlib.suppress(KeyboardInterrupt):
        script = Invocation(lab, playbook, SIDES[options.side]).script.replace(lab.folder / "run.sh")
        if split is not None:
            return subprocess.call([script, *words[split + 1 :]])
        print(f"{script.read_text()}\nSaved as {script}. It works until process {os.getpid()} ends.", flush=True)
        signal.pause()
    return 0


if __name__ == "__main__":
    sys.exit(main())
