"""A run in a child of the agent.

`run_in_fork` would not do: it ends every descendant, and a playbook may start daemons on purpose.
"""

import importlib
import itertools
import json
import math
import os
import signal
import time

from ansible_myelin._cli.agent import playbook_run
from ansible_myelin._cli.agent.inbox import Inbox
from ansible_myelin._cli.agent.options import Options
from ansible_myelin._cli.agent.result import Result
from ansible_myelin._cli.agent.state import RunLock
from ansible_myelin._native import Child, Spawner, Writer, end_descendants, exit_interpreter, mark_busy, process_clock
from ansible_myelin._pool.children import describe_exit

_OPTIONS_THAT_TAKE_YAML = ("-i", "--inventory", "--inventory-file", "-e", "--extra-vars")


def run(number: int, options: Options, folder: str, lock: RunLock, inbox: Inbox) -> Result:
    writer = inbox.queue.writer()
    since = process_clock()
    try:
        child = Spawner._within_limit()._spawn(
            lambda: _run_and_report(options.playbook_args, lock, writer),
            title=f"myelin agent: run {number} {_playbook_names(options.playbook_args)}".rstrip(),
            prepare=lambda: _detach(folder, since),
        )
    except OSError as error:
        return Result("error", str(error))
    finally:
        writer._close()

    watch = _Watch(child, writer._channel, inbox)
    cut_short = None
    if not watch.wait(options.timeout or math.inf, unless_stopped=True):
        cut_short = Result.stopped(inbox.stop_signal) if inbox.stop_signal else Result.timed_out(options.timeout or 0)
        # A run that has its result is only slow to leave, and the result stands.
        cut_short = watch.result or cut_short
        child._signal(playbook_run.INTERRUPT)
        child._signal(signal.SIGCONT)
        watch.wait(playbook_run.GRACE_SECONDS)
    if cut_short or not watch.result:
        # Frozen first, or it would see its task die and start the next. It is unreaped, so the pid is still its own.
        child._signal(signal.SIGSTOP)
        end_descendants([(child.pid, since)])
        child._signal(signal.SIGKILL)
    status = child.wait()
    return cut_short or watch.result or Result("crashed", f"process {child.pid} {describe_exit(status)}")


class _Watch:
    """Collects a child's result and notices its exit, without reaping it."""

    def __init__(self, child: Child, channel: int, inbox: Inbox) -> None:
        self.result: Result | None = None
        self._child = child
        self._channel = channel
        self._inbox = inbox
        inbox.queue._watch(channel, child)

    def wait(self, seconds: float, *, unless_stopped: bool = False) -> bool:
        """Whether the child ended in time."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not (unless_stopped and self._inbox.stop_signal):
            for channel, tag, payload in self._inbox.poll(deadline, self._child.pid):
                if channel != self._channel:
                    continue
                if tag is None:
                    return True
                if payload is not None:
                    self.result = Result(**json.loads(payload))
        return False


def _playbook_names(arguments: list[str]) -> str:
    """For the title, which anyone can read. Other arguments may be secret, so only files' names are shown."""
    return " ".join(
        os.path.basename(argument)
        for before, argument in itertools.pairwise(["", *arguments])
        if argument.endswith((".yml", ".yaml")) and before not in _OPTIONS_THAT_TAKE_YAML and os.path.isfile(argument)
    )


def _detach(folder: str, since: int) -> None:
    """Make the child like a command that has just been started, with nobody to answer a prompt."""
    os.setsid()
    mark_busy(since)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGUSR1, signal.SIG_DFL)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.chdir(folder)
    importlib.invalidate_caches()


def _run_and_report(arguments: list[str], lock: RunLock, to_agent: Writer) -> None:
    # JSON, since a pickle of Ansible's own string types would import Ansible into the agent.
    to_agent._send(0, json.dumps(vars(playbook_run.run(arguments, lock))).encode())
    # Callbacks count on all of it: threads, exit handlers, and the closing of files. The agent has none of its own.
    exit_interpreter(0)
