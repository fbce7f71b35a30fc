"""Measures stock Ansible, Mitogen and Myelin side by side, and prints Markdown tables."""

import argparse
import signal
import sys
from pathlib import Path

from benches import chart, markdown, results
from benches.errors import BenchError
from benches.lab import Lab
from benches.real.downloads import DEFAULT_FOLDER
from benches.real.projects import PROJECTS
from benches.session import FORKS, HOSTS, REPEATS, Session, progress
from benches.sides import SIDES
from benches.suites import BENCHMARKS, DEFAULT, cpu


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def list_of(choices):
    def parse(text):
        names = list(dict.fromkeys(text.split(",")))
        if unknown := [name for name in names if name not in choices]:
            raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(choices)}")
        return names

    return parse


def parse_arguments():
    listing = "\n".join(f"  {name:<12} {run.__doc__}" for name, run in BENCHMARKS.items())
    parser = argparse.ArgumentParser(
        prog="python -m benches",
        description=__doc__,
        epilog=f"benchmarks:\n{listing}\n\nTo profile one side, see `python -m benches.one --help`.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("benchmarks", nargs="*", help=f"from the list below, or `all` (default: {' '.join(DEFAULT)})")
    add("--workloads", type=list_of(cpu.WORKLOADS), help=f"for `cpu`, with commas: {', '.join(cpu.WORKLOADS)}")
    add("--projects", type=list_of(PROJECTS), help=f"for `real`, with commas: {', '.join(PROJECTS)}")
    add("--downloads", type=Path, default=DEFAULT_FOLDER, metavar="DIR", help="for `real` (default: build/real)")
    add("--delay", type=positive, metavar="MS", help="for `real`: delay each packet, each way, by this much")
    add("--sides", type=list_of(SIDES), help=f"with commas (default: those a figure needs): {', '.join(SIDES)}")
    add("--hosts", type=positive, help=f"default: {HOSTS}, or the benchmark's own; for `wide`, the largest size")
    add("--forks", type=positive, help=f"default: {FORKS}, or the benchmark's own")
    add("--repeats", type=positive, help=f"default: {REPEATS}, or the benchmark's own")
    add("--seconds", type=positive, help="how long targets sleep in `wait` and `threads`")
    add("--megabytes", type=positive, default=200, help="the file's size in `copy` (default: %(default)s)")
    add("--scale", type=positive, default=1, help="how many times the usual size the data is in `data`")
    add("--json", type=Path, default=Path("build/bench.json"), help="where to save figures (default: %(default)s)")
    add("--chart", type=Path, metavar="SVG", help="draw CPU per job")
    add("--load", type=Path, metavar="JSON", help="print and draw saved figures, and measure nothing")
    add("--keep", type=Path, metavar="DIR", help="keep each run's output, report and command here")
    options = parser.parse_args()
    if unknown := set(options.benchmarks) - {*BENCHMARKS, "all"}:
        parser.error(f"no benchmark is called {min(unknown)!r}: choose from {', '.join(BENCHMARKS)}")
    options.benchmarks = list(BENCHMARKS) if "all" in options.benchmarks else options.benchmarks or DEFAULT
    return options


def measure(options, machine) -> tuple[list, list]:
    """The tables, and the names of benchmarks that failed. One failure does not cost the others' figures."""
    tables, failed = [], []
    with Lab(options.keep) as lab:
        session = Session(lab, options)
        for name in options.benchmarks:
            try:
                tables.append(BENCHMARKS[name](session))
            except BenchError as error:
                progress(f"{name} failed: {error}")
                failed.append(name)
                continue
            print(markdown.render(tables[-1]), flush=True)
            results.save(options.json, machine, tables)
    return tables, failed


def main():
    options = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the server is stopped.
    machine, tables = results.load(options.load) if options.load else (results.describe_machine(), [])
    print(f"{machine}.\n{markdown.LEGEND}\n", flush=True)
    failed = []
    if options.load:
        print("\n".join(map(markdown.render, tables)))
    else:
        tables, failed = measure(options, machine)
    if options.chart:
        options.chart.parent.mkdir(parents=True, exist_ok=True)
        options.chart.write_text(chart.draw(tables, machine))
    if failed:
        raise BenchError(f"These benchmarks failed: {', '.join(failed)}")


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(str(error))
