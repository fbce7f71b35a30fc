"""`myelin playbook ARGS`: ansible-playbook with Myelin on. Ansible answers --help itself."""

from ansible_myelin import _install
from ansible_myelin._ansible.controller.launcher import run_playbook
from ansible_myelin._cli.version import VERSION_LINE


def main(arguments: list[str]) -> int:
    options = arguments[: arguments.index("--")] if "--" in arguments else arguments
    if "--version" in options:
        print(VERSION_LINE, flush=True)
    return run_playbook(arguments, _install.turn_on)
