import os
import signal
import subprocess
import time

from ansible_myelin import Spawner, _native
from tests.native.processes import PATIENCE, eventually, has_ended, isolated

# It outlives SIGTERM, and says when it has had one.
STUBBORN = "trap 'touch $0.asked' TERM; echo $$ > $0.new; mv $0.new $0; while :; do sleep 0.02; done"


def start_stubborn(path, *through):
    subprocess.Popen([*through, "sh", "-c", STUBBORN, path])
    assert eventually(path.exists)
    return int(path.read_text())


@isolated
def test_a_sweep_does_not_cut_another_short(tmp_path):
    """As when a worker dies: the mux ends its commands, while the controller ends what the mux started."""

    def interpreter():
        start_stubborn(tmp_path / "command", "sh", "-c", '"$@"; true', "-")
        time.sleep(PATIENCE)

    def mux():
        start_stubborn(tmp_path / "other")
        assert eventually((tmp_path / "other.asked").exists)
        # The controller's grace then ends before ours.
        time.sleep(0.2)
        _native.end_descendants([(root.pid, None)])

    root = Spawner().spawn(interpreter)
    assert eventually((tmp_path / "command").exists)
    command = int((tmp_path / "command").read_text())
    sweeping = Spawner().spawn(mux)
    assert eventually((tmp_path / "other").exists)

    _native.end_descendants([(sweeping.pid, None)])
    assert eventually((tmp_path / "command.asked").exists)
    os.kill(sweeping.pid, signal.SIGKILL)
    assert eventually(lambda: has_ended(command))
