"""An agent in the background, and ways to wait for what it does."""

import json
import signal
import subprocess

import psutil

from tests.cli.folder import BIN
from tests.support.leftovers import is_running
from tests.support.run import wait_until

# A task that says where it is, then takes for ever.
LONG_TASK = 'shell: "echo $$ > {{ playbook_dir }}/task.new; mv {{ playbook_dir }}/task.{new,pid}; exec sleep 600", '
LONG_TASK += "args: {executable: /bin/bash}"


def wait_until_ended(pid):
    wait_until(lambda: not is_running(pid), f"process {pid} to end", timeout=10)


def last_run(folder):
    return json.loads((folder.path / "state/last_run.json").read_text())


def once(folder, *options, playbook=("site.yml",), **more):
    return folder.run("myelin", "agent", "--state-dir", "state", "--once", *options, "--", *playbook, **more)


class Agent:
    def __init__(self, folder, name, arguments, cwd=None):
        self._folder = folder
        self._output = folder.path / f"{name}.log"
        cwd = cwd or folder.path
        with self._output.open("w") as output:
            self.process = subprocess.Popen(
                [BIN / "myelin", "agent", "--state-dir", folder.path / "state", *arguments],
                cwd=cwd,
                env=folder.env | {"PWD": str(cwd)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    def output(self):
        return self._output.read_text()

    def wait_for(self, text):
        """The first line of output that has `text`."""
        return wait_until(
            lambda: [line for line in self.output().splitlines() if text in line], repr(text), explain=self.output
        )[0]

    def wait_for_long_task(self):
        """The pid of LONG_TASK's command."""
        file = self._folder.path / "task.pid"
        wait_until(file.exists, "the task", explain=self.output)
        pid = int(file.read_text())
        file.unlink()
        return pid

    def child(self):
        (child,) = psutil.Process(self.process.pid).children()
        return child

    def run_now(self):
        self.process.send_signal(signal.SIGUSR1)

    def stop(self):
        self.process.terminate()
        return self.process.wait(30)
