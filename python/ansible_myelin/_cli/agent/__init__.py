"""`myelin agent`: apply a playbook on a schedule. Only a run imports Ansible, so each sees fresh configuration."""

import itertools
import os
import random
import time
from collections.abc import Callable

from ansible_myelin._cli.agent import forked_run, inline_run
from ansible_myelin._cli.agent.inbox import Inbox
from ansible_myelin._cli.agent.log import log
from ansible_myelin._cli.agent.options import Options, parse
from ansible_myelin._cli.agent.result import COULD_NOT_RUN, Result
from ansible_myelin._cli.agent.state import Held, StateError, StateFolder

_Finish = Callable[[Result], int]


def main(arguments: list[str]) -> int:
    options = parse(arguments)
    try:
        state = StateFolder(options.state_dir)
        if options.disable is not None:
            state.disable(options.disable)
            log(f"runs are disabled: {options.disable}")
            return 0
        if options.enable:
            log("runs are enabled" if state.enable() else "runs were not disabled")
            return 0
        state.check()
        return _run_once(options, state) if options.once else _run_forever(options, state)
    except (Held, StateError) as error:
        log(str(error))
        return COULD_NOT_RUN


def _run_once(options: Options, state: StateFolder) -> int:
    inbox = Inbox()
    inbox.sleep_until(time.monotonic() + random.uniform(0, options.splay))
    if inbox.stop_signal:
        log(f"stopped by {inbox.stop_signal} before the run")
        return COULD_NOT_RUN
    with state.lock() as lock:
        return inline_run.run(options, lock, inbox, _begin("run", options, state))


def _run_forever(options: Options, state: StateFolder) -> int:
    inbox = Inbox()
    inbox.reap_adopted()
    folder = _working_folder()
    log(
        f"started as process {os.getpid()}: a run every {options.interval:g} s in {folder}, "
        f"state in {options.state_dir}"
    )
    due = time.monotonic()
    start = due + random.uniform(0, options.splay)
    for number in itertools.count(1):
        inbox.sleep_until(start)
        if inbox.stop_signal:
            break
        on_schedule = time.monotonic() >= start
        try:
            with state.lock() as lock:
                finish = _begin(f"run {number}", options, state)
                finish(forked_run.run(number, options, folder, lock, inbox))
        except (Held, StateError) as error:
            log(f"run {number} skipped: {error}")
        if on_schedule:
            # However many turns a long run has missed, one run makes up for them.
            due = max(due + options.interval, time.monotonic())
            start = due + random.uniform(0, options.splay)
    log(f"stopped by {inbox.stop_signal}")
    return 0


def _begin(name: str, options: Options, state: StateFolder) -> _Finish:
    """Log a run's start. The function that this gives records its end, and gives the exit code for --once."""
    started, clock = time.time(), time.monotonic()
    log(f"{name} started")

    def finish(result: Result) -> int:
        duration = time.monotonic() - clock
        try:
            state.record(result, started, duration)
        except StateError as error:
            # The run has happened, so its outcome matters more than this.
            log(str(error))
        log(f"{name} ended after {duration:.1f} s: {result.describe()}")
        return result.detailed_exit_code() if options.detailed_exitcodes else result.plain_exit_code()

    return finish


def _working_folder() -> str:
    """The path that the agent was started in, with its links kept: a deployment may point one elsewhere."""
    logical = os.environ.get("PWD", "")
    try:
        return logical if os.path.isabs(logical) and os.path.samefile(logical, ".") else os.getcwd()
    except OSError:
        return os.getcwd()
