"""ansible-playbook, with the recorder among its callbacks and its questions sent to `myelin compare`."""

import builtins
import getpass
import os
import sys
import time
from typing import Any

from ansible_myelin._ansible.recording import channel as channels
from ansible_myelin._ansible.recording.channel import Channel


def run(channel: Channel, program: str, arguments: list[str]) -> None:
    channels.current = channel
    sys.argv = [program, *arguments]
    getpass.getpass = lambda prompt="Password: ", *_, **__: channel.ask(str(prompt), is_private=True)
    builtins.input = lambda prompt="": channel.ask(str(prompt), is_private=False)

    from ansible.cli import playbook
    from ansible.plugins.loader import callback_loader
    from ansible.utils.display import Display

    # Not through the environment, which would replace the user's folders, and reach a playbook that this one runs.
    callback_loader.add_directory(os.path.join(os.path.dirname(__file__), "callback_plugins"))
    display = Display()
    # Older releases wrap warnings, at places that depend on the length of the names in them.
    display.columns = 1000
    _forward_pauses(display, channel)
    try:
        playbook.main()
    except SystemExit:
        if channel.wants_coverage and channel.count_coverage:
            wall, cpu = time.monotonic(), time.process_time()
            figures = channel.count_coverage()
            channel.send("coverage", [figures, time.monotonic() - wall, time.process_time() - cpu])
        raise


def _forward_pauses(display: Any, channel: Channel) -> None:
    """`pause` would write its prompt to stdout, which nobody sees."""
    controller = os.getpid()

    def prompt_until(msg: str, private: bool = False, seconds: int | None = None, *args: Any, **kwargs: Any) -> Any:
        if os.getpid() != controller or seconds is not None or not os.isatty(0):
            return type(display).prompt_until(display, msg, private, seconds, *args, **kwargs)
        # A pause that waits for somebody to do something has to wait in each run.
        return channel.ask(f"{msg} ", is_private=private, is_reused=private).encode()

    display.prompt_until = prompt_until
