"""Ctrl-C interrupts every wait."""

import os
import signal
import threading

import psutil
import pytest

from ansible_myelin import Listener, ResultQueue, Spawner
from tests.native.processes import PATIENCE, isolated, sleep_for_ever


def press_ctrl_c_soon(lands_on="main thread"):
    def press():
        thread = threading.main_thread() if lands_on == "main thread" else threading.current_thread()
        signal.pthread_kill(thread.ident, signal.SIGINT)

    threading.Timer(0.15, press).start()


# A signal that lands on another thread does not end the main thread's system call.
@pytest.mark.parametrize("lands_on", ["main thread", "another thread"])
@isolated
def test_every_wait_is_interrupted(lands_on):
    child, listener, empty, unread = Spawner().spawn(sleep_for_ever), Listener(), ResultQueue(), ResultQueue()
    writer, large = unread.writer(), bytes(5_000_000)
    for wait in (child.wait, listener.accept, empty.get, empty.get_many, lambda: writer.put(large)):
        with pytest.raises(KeyboardInterrupt):
            press_ctrl_c_soon(lands_on)
            wait()


@isolated
def test_an_interrupted_spawn_leaves_no_child():
    os.register_at_fork(after_in_child=sleep_for_ever, after_in_parent=press_ctrl_c_soon)
    with pytest.raises(KeyboardInterrupt):
        Spawner().spawn(print)
    assert not psutil.Process().children()


@isolated
def test_an_interrupted_put_does_not_corrupt_the_channel():
    results = ResultQueue()
    writer, large = results.writer(), bytes(5_000_000)
    with pytest.raises(KeyboardInterrupt):
        press_ctrl_c_soon()
        writer.put(large)
    threading.Thread(target=writer.put, args=("next",), daemon=True).start()
    assert [results.get(PATIENCE), results.get(PATIENCE)] == [large, "next"]


@isolated
def test_a_wait_goes_on_after_a_handler_that_returns():
    results = ResultQueue()
    writer = results.writer()
    signal.signal(signal.SIGINT, lambda *_: writer.put("from the handler"))
    press_ctrl_c_soon()
    assert results.get(PATIENCE) == "from the handler"
