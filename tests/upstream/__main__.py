"""Run ansible-core's own integration targets with Myelin on. Each that passes on stock Ansible must pass."""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor

from tests.support.project import MODELS
from tests.upstream import source, target

# Read a target before adding it. These install no package, add no user and write only to temporary folders.
TARGETS = (
    "include_import",
    "handlers",
    "var_precedence",
    "blocks",
    "pause",
    "no_log",
    "throttle",
    "meta_tasks",
    "any_errors_fatal",
    "loops",
    "includes",
    "loop_control",
    "set_fact",
    "strategy_linear",
    "strategy_free",
    "strategy_host_pinned",
    "handler_race",
    "add_host",
    "group_by",
    "register",
    "signal_propagation",
    "debugger",
    "fork_safe_stdio",
)


def parse():
    parser = argparse.ArgumentParser(prog="python -m tests.upstream", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"default: {', '.join(TARGETS)}")
    parser.add_argument("--model", action="append", choices=MODELS, help="repeatable; default: pool and threading")
    parser.add_argument("--jobs", type=int, default=2, help="targets at a time; default: 2")
    parser.add_argument("--timeout", type=float, default=900, help="seconds for one run of a target; default: 900")
    options = parser.parse_args()
    if unknown := [name for name in options.targets if name not in TARGETS]:
        parser.error(f"not known to leave the machine unchanged: {', '.join(unknown)}. Use: {', '.join(TARGETS)}")
    return options


def say(name, model, verdict):
    print(f"{name:22}{model:11}{verdict}\n", end="", flush=True)


def check(targets, name, models, timeout):
    """Give one verdict for each model."""
    if not (targets / name).is_dir():
        say(name, "", "absent from this release")
        return ["absent"] * len(models)
    verdicts, stock = [], None
    for model in models:
        outcome = target.run(targets, name, model, timeout)
        if outcome.exit_code == 0:
            verdict = "passed" if outcome.jobs else "FAILED without Myelin having run a job"
        else:
            stock = stock or target.run(targets, name, None, timeout)
            verdict = "FAILED" if stock.exit_code == 0 else "inconclusive, as stock fails too"
        say(name, model, f"{verdict}: {outcome}")
        verdicts.append(verdict.split()[0].rstrip(","))
    return verdicts


def main():
    options = parse()
    target.check_isolation()
    targets = source.integration_targets()
    models = options.model or ["pool", "threading"]
    with ThreadPoolExecutor(options.jobs) as pool:
        rows = pool.map(lambda name: check(targets, name, models, options.timeout), options.targets or TARGETS)
        verdicts = [verdict for row in rows for verdict in row]
    print(", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in sorted(set(verdicts))))
    return int("FAILED" in verdicts or "passed" not in verdicts)


if __name__ == "__main__":
    sys.exit(main())
