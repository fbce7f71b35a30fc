"""However the controller ends, what it started ends too, and what stock leaves on purpose stays."""

import contextlib
import fcntl
import os
import signal
import termios
import time

import psutil

from tests.reliability.tools import GATE, WAYS, across, assert_gone, at_gate, open_gate, play, using
from tests.support.leftovers import is_running, title
from tests.support.run import wait_until, whole_lines

ENDINGS = ("keyboard", "SIGINT", "SIGTERM", "SIGHUP", "SIGKILL", "pipe")
_stock_codes = {}


class Console:
    """The terminal or the output pipe that an ending needs."""

    def __init__(self, ending, *, terminal=False):
        self.ending = ending
        self.has_terminal = terminal or ending == "keyboard"
        self.keyboard, self.terminal = os.openpty()
        self.reader, self.writer = os.pipe()

    def attach(self):
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        if self.has_terminal:
            fcntl.ioctl(self.terminal, termios.TIOCSCTTY, 0)
            os.dup2(self.terminal, 0)
        if self.ending == "pipe":
            os.dup2(self.writer, 1)

    def end(self, running, project):
        if self.ending == "keyboard":
            os.write(self.keyboard, b"\x03")
        elif self.ending == "pipe":
            os.dup2(self.writer, self.reader)
            # Ansible goes on to the end of the playbook, with warnings.
            open_gate(project)
        else:
            os.kill(running.pid, signal.Signals[self.ending])

    def close(self):
        for fd in (self.keyboard, self.terminal, self.reader, self.writer):
            os.close(fd)


def stock_exit_code(make_project, ending):
    if ending not in _stock_codes:
        project = make_project(hosts=1)
        site = play(project, {"raw": GATE}, {"debug": {}})
        with contextlib.closing(Console(ending)) as console:
            running = project.start("ansible-playbook", site, preexec_fn=console.attach)
            at_gate(project, running, 1)
            started = psutil.Process(running.pid).children(recursive=True)
            console.end(running, project)
            # Some releases wait for their workers.
            time.sleep(0.3)
            open_gate(project)
            _stock_codes[ending] = running.wait().exit_code
        for process in started:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
    return _stock_codes[ending]


def temporary_files(project):
    patterns = ("myelin-*", "pymp-*", "mitogen_unix_*")
    return {*project.home.glob("tmp/ansible-local-*"), *(p for each in patterns for p in project.temp.glob(each))}


@across(
    "pool-linear-keyboard",
    "threading-mitogen_linear-keyboard",
    "threading-free-SIGINT",
    "pool-mitogen_linear-SIGINT",
    "forking-linear-SIGTERM",
    "pool-mitogen_free-SIGHUP",
    "pool-linear-SIGKILL",
    "forking-mitogen_linear-SIGKILL",
    "pool-linear-pipe",
    ending=ENDINGS,
)
def test_nothing_is_left_but_what_stock_leaves(make_project, sshd, leftovers, way, ending):
    project = make_project(hosts=2, forks=2, sshd=sshd)
    lasting = project.scratch / "lasting"
    lasting.mkdir()
    local = {"ansible_connection": "{{ 'local' if number == 2 else 'ssh' }}"}
    background = {"shell": f"sh {project.folder}/gate.sh {lasting} job $$", "async": 100, "poll": 0}
    # h1 waits over ssh, and h2 locally.
    site = play(project, {**background, "when": "number == 2"}, {"shell": GATE}, vars=local)
    with contextlib.closing(Console(ending)) as console:
        running = project.start("ansible-playbook", site, preexec_fn=console.attach, **using(way))
        command = psutil.Process(at_gate(project, running, 2)["h2"])
        [job] = map(int, wait_until(lambda: whole_lines(lasting / "job.arrived"), "the background job"))
        masters = [process for process in leftovers.processes() if "[mux]" in title(process)]
        on_purpose = [psutil.Process(job), *psutil.Process(job).parents()[:2], *psutil.Process(job).children()]
        started = set(psutil.Process(running.pid).children(recursive=True)) - set(on_purpose)
        assert command in started
        assert any(title(process).startswith("ssh ") for process in started)
        assert temporary_files(project)

        console.end(running, project)
        run = running.wait(30)
        try:
            assert_gone(started)
            assert temporary_files(project) == set()
            assert is_running(job)
            assert [is_running(master.pid) for master in masters] == ([] if "mitogen" in way else [True])
        finally:
            open_gate(project)
            (lasting / "open").touch()
            leftovers.allow("async_wrapper")
    run.expect(stock_exit_code(make_project, ending))


@across("pool-linear")
def test_a_job_that_kills_the_controller_leaves_nothing(project, leftovers, way):
    project.playbook("worker_ends.yml", "-e", "how=controller_killed", **using(way)).expect(-signal.SIGKILL)
    assert_gone(leftovers.processes())


@across(
    "pool-linear-keyboard",
    "threading-linear-SIGTERM",
    "forking-linear-SIGKILL",
    among=[way for way in WAYS if "linear" in way],
    ending=ENDINGS[:-1],
)
def test_the_terminal_is_restored_at_a_prompt(make_project, way, ending):
    project = make_project(hosts=1)
    site = play(project, {"pause": {"prompt": "Secret", "echo": False}})
    with contextlib.closing(Console(ending, terminal=True)) as console:
        modes = termios.tcgetattr(console.terminal)
        # Ansible does not flush a prompt that goes to a file.
        running = project.start("ansible-playbook", site, preexec_fn=console.attach, **using(way, PYTHONUNBUFFERED=1))
        wait_until(lambda: termios.tcgetattr(console.terminal) != modes, "the prompt to take the terminal")
        # Ansible discards what was typed before it listens.
        time.sleep(0.3)
        console.end(running, project)
        if ending == "keyboard":
            running.wait_for("'A' to abort")
            time.sleep(0.3)
            os.write(console.keyboard, b"a")
        assert running.wait(30).exit_code != 0
        wait_until(lambda: termios.tcgetattr(console.terminal) == modes, "the terminal's modes to return", 2)
