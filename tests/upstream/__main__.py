"""Run ansible-core's own integration targets with Myelin on. Each that passes on stock must pass.

A target is inconclusive if it fails on stock too, and idle if it passes without a job.
"""

import argparse
import functools
import hashlib
import signal
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ansible_myelin._settings import TRANSPORTS
from tests.support import bytecode
from tests.support.project import MODELS
from tests.upstream import catalogue, sandbox, source, target
from tests.upstream.results import Results, verdict


def parse():
    parser = argparse.ArgumentParser(prog="python -m tests.upstream", description=__doc__)
    add = parser.add_argument
    add("targets", nargs="*", metavar="TARGET", help="default: all that --list shows")
    add("--model", action="append", choices=MODELS, help="repeatable; default: pool and threading")
    add("--modules", action="store_true", help="the targets for modules and actions, and not those for the controller")
    add("--transport", choices=TRANSPORTS, default="stock", help="default: stock")
    add("--ssh", action="store_true", help="reach the host under test through an sshd, and not locally")
    add("--audit", action="store_true", help="also fail a target in which the audit finds anything")
    add("--resume", action="store_true", help="do not repeat what has passed since the last run without this option")
    add("--list", action="store_true", help="show the targets, and why others are left out, and run none")
    add("--jobs", type=int, default=2, help="targets at a time; default: 2")
    add("--timeout", type=float, default=900, help="seconds for one run of a target; default: 900")
    options = parser.parse_args()
    if options.jobs < 1 or options.timeout <= 0:
        parser.error("--jobs and --timeout must be above 0")
    return options


def choose(names, modules):
    of_controller, of_modules = catalogue.controller_targets(source.TREE), catalogue.module_targets(source.TREE)
    known = of_controller | of_modules if names else of_modules if modules else of_controller
    installed = source.installed()
    if unknown := [name for name in names if name not in known]:
        sys.exit(f"ansible-core {source.VERSION} has no target {', '.join(unknown)}. See --list.")
    by_reason = defaultdict(list)
    for name in dict.fromkeys(names or known):
        by_reason[known[name].why_left_out(installed)].append(name)
    chosen = by_reason.pop(None, [])
    for reason, left_out in sorted(by_reason.items()):
        print(f"Left out ({reason}): {', '.join(left_out)}")
    if not chosen or (names and by_reason):
        sys.exit("Choose only targets that can be run. See --list.")
    return [known[name] for name in chosen]


def harness():
    """Outcomes hold only for the surroundings that gave them."""
    code = b"".join(Path(__file__).with_name(name).read_bytes() for name in ("sandbox.sh", "sandbox.py", "target.py"))
    return hashlib.sha256(code).hexdigest()[:12]


def check(each, sides, results, options):
    """Give one verdict for each model."""
    oracle = target.Side(None, ssh=options.ssh)
    known = results.get(each.name, oracle.name)
    # A timeout may have been the machine's load. Naming a target gives it another chance.
    if known and (known.exit_code is None or (known.exit_code and options.targets)):
        known = None

    @functools.cache
    def stock():
        return known or results.put(each.name, oracle.name, target.run(each, oracle, options.timeout))

    verdicts = []
    for model, side in sides.items():
        outcome = results.get(each.name, side.name)
        if not outcome and ((known and known.exit_code) or "inconclusive" in verdicts):
            word, detail = "inconclusive", "not run"
        else:
            if not outcome or verdict(outcome, stock) == "FAILED":
                outcome = results.put(each.name, side.name, target.run(each, side, options.timeout))
            word, detail = verdict(outcome, stock), str(outcome)
        if word == "inconclusive":
            detail += f"; stock fails, see {stock().log}"
        print(f"{each.name:38} {model:10}{word}: {detail}\n", end="", flush=True)
        verdicts.append(word)
    return verdicts


def main():
    options = parse()
    source.fetch()
    chosen = choose(options.targets, options.modules)
    print(f"{len(chosen)} targets of ansible-core {source.VERSION}", flush=True)
    if options.list:
        print(*(each.name for each in chosen), sep="\n")
        return 0
    # Every outcome is on disk already, and the sandboxes end with this process.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sandbox.check()
    bytecode.compile_ahead()
    results = Results(source.FOLDER / "results.jsonl", harness())
    models = options.model or ("pool", "threading")
    sides = {model: target.Side(model, options.audit, options.transport, options.ssh) for model in models}
    if not options.resume:
        for name, side in ((each.name, side.name) for each in chosen for side in sides.values()):
            if results.get(name, side):
                results.put(name, side, None)
    # With no duration to go by, a role is one run of Ansible and a script is many.
    chosen.sort(key=lambda each: results.seconds.get(each.name, 30 if each.is_script else 10))
    with ThreadPoolExecutor(options.jobs) as pool:
        rows = list(pool.map(lambda each: check(each, sides, results, options), chosen))
    totals = Counter(word for row in rows for word in row)
    print(", ".join(f"{count} {word}" for word, count in sorted(totals.items())))
    if failed := [each.name for each, row in zip(chosen, rows, strict=True) if "FAILED" in row]:
        print("Failed:", *failed)
    return int(bool(failed) or not totals["passed"])


if __name__ == "__main__":
    sys.exit(main())
