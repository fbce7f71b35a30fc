import os
import pickle
import queue
import random
import signal
import threading
import time
from pathlib import Path

import psutil
import pytest

from ansible_myelin import ResultQueue, Spawner
from tests.native.processes import PATIENCE, isolated


def start_writer(results, messages):
    writer = results.writer()

    def send():
        for message in messages:
            writer.put(message)

    return Spawner().spawn(send)


def take(results, count):
    messages = []
    while len(messages) < count:
        messages += results.get_many(PATIENCE)
    return messages


def assert_empty(results):
    with pytest.raises(queue.Empty):
        results.get(0.05)
    with pytest.raises(queue.Empty):
        results.get_many(0)


class FailsToLoad:
    def __reduce__(self):
        return int, ("not a number",)


@isolated
def test_each_writers_messages_arrive_whole_and_in_order():
    chance = random.Random(1)
    sizes = [0, 1, 100, 4096, 65_536, 300_000]
    sent = [[(who, index, chance.randbytes(chance.choice(sizes))) for index in range(100)] for who in range(8)]
    results = ResultQueue()
    children = [start_writer(results, messages) for messages in sent]
    received = take(results, 800)
    assert [[message for message in received if message[0] == who] for who in range(8)] == sent
    assert [child.wait(PATIENCE) for child in children] == [0] * 8
    assert_empty(results)


@isolated
def test_threads_may_share_a_writer():
    results = ResultQueue()
    writer = results.writer()

    def send(who):
        for index in range(20):
            writer.put((who, index, bytes([who]) * 500_000))

    for who in range(4):
        threading.Thread(target=send, args=(who,), daemon=True).start()
    received = take(results, 80)
    for who in range(4):
        expected = [(who, index, bytes([who]) * 500_000) for index in range(20)]
        assert [message for message in received if message[0] == who] == expected


@isolated
def test_messages_outlive_their_writer_and_come_in_one_batch():
    results = ResultQueue()
    assert start_writer(results, range(50)).wait(PATIENCE) == 0
    assert results.get(0) == 0
    assert results.get_many(0) == list(range(1, 50))


@pytest.mark.parametrize("megabytes", [40, pytest.param(500, marks=pytest.mark.long)])
@isolated
def test_a_large_message_passes(megabytes):
    large = random.Random(1).randbytes(1_000_003) * megabytes
    results = ResultQueue()
    start_writer(results, [large, "after"])
    assert take(results, 2) == [large, "after"]


@isolated
def test_a_writer_waits_for_a_reader_that_is_behind():
    results = ResultQueue()
    flood = start_writer(results, ((index, bytes(100_000)) for index in range(1000)))
    before = psutil.Process().memory_info().rss
    assert results.get(PATIENCE)[0] == 0
    with pytest.raises(TimeoutError):
        flood.wait(1)
    # The flood is 100 MB, so neither process has taken it in.
    for pid in (os.getpid(), flood.pid):
        assert psutil.Process(pid).memory_info().rss < before + 30_000_000
    assert [results.get(PATIENCE)[0] for _ in range(999)] == list(range(1, 1000))
    assert flood.wait(PATIENCE) == 0


@isolated
def test_a_writer_killed_halfway_through_a_message_blocks_nobody():
    results = ResultQueue()
    victim = start_writer(results, ["whole", bytes(20_000_000)])
    assert results.get(PATIENCE) == "whole"
    # The rest cannot fit in the channel, so the writer stops partway.
    with pytest.raises(TimeoutError):
        victim.wait(0.5)
    os.kill(victim.pid, signal.SIGKILL)
    assert victim.wait(PATIENCE) == -signal.SIGKILL
    start_writer(results, ["other"])
    assert results.get(PATIENCE) == "other"
    assert_empty(results)


@isolated
def test_an_unpicklable_object_raises_in_the_sender():
    results = ResultQueue()
    writer = results.writer()

    def send():
        with pytest.raises((TypeError, pickle.PicklingError), match="pickle"):
            writer.put([bytes(200_000), threading.Lock()])
        writer.put("next")

    assert Spawner().spawn(send).wait(PATIENCE) == 0
    assert results.get_many(0) == ["next"]


@isolated
def test_a_message_that_cannot_be_unpickled_loses_no_other():
    results = ResultQueue()
    assert start_writer(results, [1, 2, FailsToLoad(), 3, FailsToLoad(), 4]).wait(PATIENCE) == 0
    assert results.get_many(0) == [1, 2]
    with pytest.raises(ValueError, match="not a number"):
        results.get_many(0)
    assert results.get(0) == 3
    with pytest.raises(ValueError, match="not a number"):
        results.get(0)
    assert results.get_many(0) == [4]


@isolated
def test_an_object_is_sent_as_it_was_when_put():
    results = ResultQueue()
    value = ["before"]
    results.writer().put(value)
    value[0] = "after"
    assert results.get(PATIENCE) == ["before"]


@isolated
def test_other_threads_run_while_the_reader_waits():
    results = ResultQueue()
    writer = results.writer()

    def send_late():
        for _ in range(200):  # Each turn needs the GIL.
            time.sleep(0.001)
        writer.put("late")

    threading.Thread(target=send_late, daemon=True).start()
    assert results.get_many(PATIENCE) == ["late"]


@isolated
def test_no_semaphore_or_shared_memory_is_used():
    def shared_mappings():
        lines = Path("/proc/self/maps").read_text().splitlines()
        return [line for line in lines if line.split()[1].endswith("s") or "/dev/shm" in line]

    before = shared_mappings()
    results = ResultQueue()
    start_writer(results, ["sent"])
    assert results.get(PATIENCE) == "sent"
    assert shared_mappings() == before


@isolated
def test_misuse_is_an_error_and_not_a_hang():
    results = ResultQueue()
    for timeout in (-1, float("nan")):
        with pytest.raises(ValueError, match="timeout must be"):
            results.get(timeout)

    def read_in_child():
        with pytest.raises(RuntimeError, match="belongs to process"):
            results.get()

    assert Spawner().spawn(read_in_child).wait(PATIENCE) == 0
