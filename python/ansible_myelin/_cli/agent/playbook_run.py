"""One run of the playbook in this process, which Ansible's globals leave unfit for another."""

import signal
import sys
import traceback
from collections.abc import Callable

from ansible_myelin import _install
from ansible_myelin._cli.agent.result import Recap, Result
from ansible_myelin._cli.agent.state import RunLock

# A run is stopped as by Ctrl-C: only then does Ansible run its exit handlers, which remove its temporary files.
INTERRUPT = signal.SIGINT
# How long it then has before it is killed.
GRACE_SECONDS = 5


def run(arguments: list[str], lock: RunLock, on_start: Callable[[], object] = lambda: None) -> Result:
    """`on_start` is called before the first play, when Ansible has installed its signal handlers."""
    lock.keep_from_children()
    recaps: list[Recap] = []
    try:
        from ansible_myelin._ansible.controller.launcher import run_playbook
        from ansible_myelin._ansible.controller.recap import RecapObserver

        def turn_on() -> bool:
            RecapObserver(on_start, recaps.append).install()
            return _install.turn_on()

        exit_code = run_playbook(arguments, turn_on)
    except SystemExit as refusal:
        # Ansible leaves this way while it is imported, if it dislikes its configuration or the locale.
        if isinstance(refusal.code, str):
            print(refusal.code, file=sys.stderr)
        exit_code = refusal.code if isinstance(refusal.code, int) else int(refusal.code is not None)
    except KeyboardInterrupt:
        return Result.stopped(INTERRUPT.name)
    except Exception as error:
        traceback.print_exc()
        # Only the type: the text could hold anything, and this goes into the state file.
        return Result("crashed", f"it raised {type(error).__name__}")
    # Counts run on from one playbook to the next, so the last recap covers them all.
    return Result.of_playbook(int(exit_code), recaps[-1] if recaps else None)
