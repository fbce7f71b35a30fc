"""The runs of one comparison, in order, and what they show."""

import contextlib
import importlib.util
import json
import os
import secrets
import subprocess
import sys
import tempfile
import warnings
from typing import Any

from ansible_myelin import _native, _settings
from ansible_myelin._ansible import location
from ansible_myelin._ansible.controller.configuration import ConfigurationError, read_configuration
from ansible_myelin._cli.compare.findings import Findings
from ansible_myelin._cli.compare.run import Run
from ansible_myelin._cli.compare.stops import Stop
from ansible_myelin._cli.compare.streams import Streams
from ansible_myelin._cli.compare.terminal import Terminal
from ansible_myelin._comparison import noise

STOCK, MYELIN, CONTROL = "stock", "myelin", "control"
TITLES = {STOCK: "stock Ansible", MYELIN: "Myelin", CONTROL: "stock Ansible again, as a control"}


class CannotCompare(Exception):
    """The message gives the cause and the fix."""


class Comparison:
    def __init__(self, arguments: list[str], *, applies: bool, reset: str | None, terminal: Terminal) -> None:
        self._arguments = ["--diff", *["--check"] * (not applies), *arguments]
        self.applies = applies
        self._reset = reset
        self._terminal = terminal
        self._key = secrets.token_bytes(32)
        self._streams = Streams(arguments)
        self.ansible = location.find()
        self.settings = _settings.Settings()
        self.runs: dict[str, Run] = {}
        self.report: dict[str, Any] = {}
        # Where stock Ansible ended early.
        self.stops: list[Stop] = []
        self.differences, self.not_compared = Findings(), Findings()

    def carry_out(self) -> None:
        self._check_set_up()
        self._announce()
        _native.adopt_orphans()
        with contextlib.ExitStack() as stack:
            # Files with no name are gone however this process ends.
            report = stack.enter_context(tempfile.TemporaryFile())
            environment = self._environment(self.settings.report or f"/proc/{os.getpid()}/fd/{report.fileno()}")

            def run(name: str) -> Run:
                if self.runs:
                    self._reset_targets()
                self._terminal.say(f"Running {TITLES[name]}")
                started = Run(name, self._key, self._terminal, wants_coverage=name == STOCK)
                stack.callback(started.recording.close)
                enabled = {"MYELIN_ENABLED": str(int(name == MYELIN))}
                assert self.ansible
                started.execute(self.ansible.program, self._arguments, environment | enabled, self._streams)
                self._terminal.say(_ending(started))
                self.runs[name] = started
                self._check_recorded(started)
                return started

            self._check_stock(stock := run(STOCK))
            self._check_myelin(myelin := run(MYELIN), environment["MYELIN_REPORT"])
            control: Run | None = None
            if not all(is_noise for _, is_noise in noise.judge(stock.recording, myelin.recording, None)):
                self._check_control(control := run(CONTROL))
                # What only the first run reached passes for noise, and so has not been compared.
                self.stops = self.stops or control.stops()
            recordings = (stock.recording, myelin.recording, control.recording if control else None)
            for difference, is_noise in noise.judge(
                *recordings, both_aborted=not (stock.has_recap or myelin.has_recap)
            ):
                (self.not_compared if is_noise else self.differences).add(difference)

    def _check_set_up(self) -> None:
        """Before anything runs, since the run on stock may take hours."""
        if self.ansible is None:
            raise CannotCompare(f"{location.MISSING}.")
        try:
            file = read_configuration().file
            if not _settings.is_enabled(file):
                raise CannotCompare("Myelin is turned off by `enabled = false` or MYELIN_ENABLED=0. Remove that first.")
            self.settings = _settings.load(file)
        except (ConfigurationError, _settings.SettingsError) as error:
            raise CannotCompare(str(error)) from None
        if self.settings.transport == "mitogen" and importlib.util.find_spec("mitogen") is None:
            raise CannotCompare("`transport = mitogen` needs Mitogen: pip install 'ansible-myelin[mitogen]'")
        # Python's warnings about Ansible's imports belong to the runs.
        with warnings.catch_warnings(action="ignore"):
            from ansible_myelin._ansible.compat import support

            problem = support.problem()
        if problem:
            raise CannotCompare(f"Myelin cannot run on {self.ansible}: {problem}")

    def _announce(self) -> None:
        assert self.ansible
        say = self._terminal.say
        if not self.applies:
            say("The playbook runs two or three times in check mode, with diffs.")
            say("Tasks with `check_mode: false` and lookups still act, each time.")
        else:
            say("The playbook is applied for real, two or three times.")
            if not self._reset:
                say("With no --reset, only the first run meets the targets as they are now.")
        say(f"Using {self.ansible}.")
        if doubt := self.ansible.doubt():
            say(f"Note that {doubt}.")

    def _environment(self, report: str) -> dict[str, str]:
        """The same on each side, since a playbook can read it."""
        return {
            # Ansible and its filters iterate over sets of strings.
            "PYTHONHASHSEED": str(secrets.randbelow(2**32)),
            **{name: value for name, value in os.environ.items() if name.upper() != "MYELIN_ENABLED"},
            "MYELIN_REQUIRED": "true",
            "MYELIN_REPORT": report,
            # Stderr is compared.
            "MYELIN_STALL_NOTICE": "0",
            "ANSIBLE_VERBOSE_TO_STDERR": "false",
            "ANSIBLE_FORCE_COLOR": "false",
            "ANSIBLE_NOCOLOR": "true",
            "ANSIBLE_NOCOWS": "true",
            # It would get the diffs, with any secrets in them.
            "ANSIBLE_LOG_PATH": os.devnull,
            # One run would change what `--limit @site.retry` means for the next.
            "ANSIBLE_RETRY_FILES_ENABLED": "false",
        }

    def _reset_targets(self) -> None:
        if self._reset:
            self._terminal.say("Resetting the targets")
            if status := subprocess.run(self._reset, shell=True, stdout=sys.stderr).returncode:
                raise CannotCompare(f"The command of --reset ended with status {status}.")

    def _check_recorded(self, run: Run) -> None:
        if run.fault:
            raise CannotCompare(f"A result could not be recorded ({run.fault}). Please report this.")
        if run.name != MYELIN and run.has_native_code:
            raise CannotCompare("A plugin loaded Myelin's native code into the run on stock. Leave that plugin out.")

    def _check_stock(self, stock: Run) -> None:
        statuses = stock.statuses
        self.stops = stock.stops() if statuses else []
        unreachable = sum(len(stop.hosts) for stop in self.stops if stop.status == "unreachable")
        if unreachable and unreachable == len(stock.hosts) and not stock.has_reached_target:
            raise CannotCompare("No task ran on a target: the hosts are unreachable.")
        if statuses.total() > statuses["skipped"] + statuses["unreachable"]:
            return
        if statuses["unreachable"]:
            raise CannotCompare("No task ran: the hosts are unreachable.")
        if statuses["skipped"]:
            advice = "" if self.applies else " Check mode skips commands; --apply runs them for real."
            raise CannotCompare(f"No task ran: all were skipped.{advice}")
        cause = f"ansible-playbook ended with {stock.exit_code}." if stock.exit_code else "Check the hosts and tags."
        raise CannotCompare("\n".join([f"No task ran. {cause}", *stock.last_words()]))

    def _check_myelin(self, myelin: Run, report: str) -> None:
        if refusals := [notice for notice in myelin.notices if notice.startswith("Myelin is required")]:
            raise CannotCompare(refusals[0].replace("is required, but ", ""))
        if not myelin.has_loaded_recorder and myelin.notices:
            raise CannotCompare("\n".join(myelin.notices))
        # A run that crashes leaves no report, and its exit code is a difference.
        with contextlib.suppress(OSError, ValueError):
            if os.path.isfile(report):
                with open(report, encoding="utf-8") as file:
                    self.report = json.load(file)
        if self.report and myelin.statuses and not any(self.report["jobs"].values()):
            raise CannotCompare("No task ran on Myelin's workers. `myelin doctor PLAYBOOK` says why.")

    def _check_control(self, control: Run) -> None:
        """Every field of a run that broke off would pass for noise."""
        stock, myelin = self.runs[STOCK], self.runs[MYELIN]
        if control.exit_code not in (0, stock.exit_code, myelin.exit_code) or (
            control.exit_code != stock.exit_code and control.statuses["unreachable"] > stock.statuses["unreachable"]
        ):
            raise CannotCompare(
                f"Stock Ansible ended with {stock.exit_code} and then with {control.exit_code}, so it is no control. "
                "Try again when the targets are steady, or give --reset."
            )


def _ending(run: Run) -> str:
    where = "".join(f". It stopped at: {stop.task}" for stop in run.stops()[:1] if stop.task)
    return f"  It ended with {run.exit_code}, after {run.wall_seconds:.1f} s{where}"
