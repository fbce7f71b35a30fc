"""Runs one side of one project once, on fresh targets. `python -m benches real` compares the sides.

Words after `--` go before the project's command. They can write only in the working folder:

  python -m benches.real kolla mitogen+myelin -- /path/to/py-spy record -s -o $PWD/build/real/work/kolla.svg --
"""

import argparse
import sys
from pathlib import Path

from benches.errors import BenchError
from benches.real.deployment import Deployment
from benches.real.downloads import DEFAULT_FOLDER, Downloads
from benches.real.projects import PROJECTS
from benches.sides import SIDES
from benches.suites.real import HOSTS


def main():
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    parser = argparse.ArgumentParser(
        prog="python -m benches.real", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("project", choices=PROJECTS)
    add("side", choices=SIDES)
    add("--hosts", type=int, default=HOSTS, help="default: %(default)s")
    add("--delay", type=int, metavar="MS", help="delay each packet, each way, by this much")
    add("--downloads", type=Path, default=DEFAULT_FOLDER, metavar="DIR", help="default: build/real")
    add("--work", type=Path, default=DEFAULT_FOLDER / "work", metavar="DIR", help="default: build/real/work")
    add("--source", type=Path, metavar="DIR", help="a folder that holds ansible_myelin (default: the installed one)")
    options = parser.parse_args(words[:split])
    downloads = Downloads(options.downloads.absolute())
    downloads.fetch()
    deployment = Deployment(options.project, options.hosts, downloads, options.work, options.source)
    run = deployment.run(SIDES[options.side], words[split + 1 :], options.delay)
    print(f"{run.jobs} jobs, {run.cpu:.2f} s of CPU, {run.wall:.1f} s of wall time, lanes: {run.lanes}")
    print(f"The output and Myelin's report are in {deployment.folder}.")


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(str(error))
