import os
import resource
import subprocess

import psutil
import pytest

from ansible_myelin import Listener, ResultQueue, Spawner
from tests.native.clients import assert_serves, dial, greet
from tests.native.processes import PATIENCE, eventually, isolated

SELECT_LIMIT = 1024


def use_everything():
    listener, results = Listener(), ResultQueue()
    writer, large = results.writer(), bytes(2_000_000)
    child = Spawner().spawn(lambda: writer.put(large))
    assert results.get(PATIENCE) == large
    assert child.wait(PATIENCE) == 0
    assert_serves(listener)
    return listener


@pytest.mark.skipif(resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 2048, reason="the hard limit on files is too low")
@isolated
def test_descriptors_above_1024_work():
    Spawner()
    while os.open(os.devnull, os.O_RDONLY) < SELECT_LIMIT:
        pass
    listener = use_everything()
    assert listener.fileno() > SELECT_LIMIT


@isolated
def test_no_command_inherits_a_descriptor():
    def inherited():
        return subprocess.check_output(["ls", "/proc/self/fd"], close_fds=False)

    before = inherited()
    listener, results = Listener(), ResultQueue()
    writer = results.writer()
    with dial(listener.path), dial(listener.path) as accepted, dial(listener.path) as queued:
        greet(accepted)
        greet(queued)
        with listener.accept(PATIENCE)[0]:
            Spawner().spawn(lambda: writer.put(inherited()))
            assert results.get(PATIENCE) == before
            assert inherited() == before


@isolated
def test_no_descriptor_or_thread_is_left_open():
    def held():
        return psutil.Process().num_fds(), psutil.Process().num_threads()

    before = held()
    for _ in range(5):
        use_everything()
    assert eventually(lambda: held() == before), (before, held())
