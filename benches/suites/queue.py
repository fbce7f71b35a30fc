"""Messages a second from many processes to one."""

import importlib.util
import multiprocessing
import time

from benches.errors import BenchError
from benches.session import take_turns
from benches.table import Column, Row, Table

WRITERS = 8
# The label, the bytes in a result, and how many each writer sends.
CASES = (("1 KB", 1000, 10_000), ("100 KB", 100_000, 1000))
FIFO_BYTES = 10_000_000
PATIENCE_SECONDS = 60
FORK = multiprocessing.get_context("fork")


# Each of these gives a `put` for every writer, and a function that reads a list of messages.
def simple_queue():
    queue = FORK.SimpleQueue()
    return [queue.put] * WRITERS, lambda: [queue.get()]


def faster_fifo():
    from faster_fifo import Queue

    queue = Queue(FIFO_BYTES)

    def put(message):
        queue.put(message, timeout=PATIENCE_SECONDS)

    return [put] * WRITERS, lambda: queue.get_many(timeout=PATIENCE_SECONDS)


def result_queue():
    from ansible_myelin import ResultQueue

    queue = ResultQueue()
    return [queue.writer().put for _ in range(WRITERS)], lambda: queue.get_many(PATIENCE_SECONDS)


QUEUES = {"multiprocessing.SimpleQueue": simple_queue, "faster-fifo": faster_fifo, "ResultQueue": result_queue}


def write(put, start, size, count):
    output = "x" * size
    start.wait()
    for index in range(count):
        put({"index": index, "changed": False, "rc": 0, "stdout": output})


def messages_a_second(make, size, count) -> float:
    puts, read = make()
    start = FORK.Barrier(WRITERS + 1)
    writers = [FORK.Process(target=write, args=(put, start, size, count), daemon=True) for put in puts]
    for writer in writers:
        writer.start()
    start.wait()
    began, received = time.perf_counter(), 0
    while received < WRITERS * count:
        received += len(read())
    elapsed = time.perf_counter() - began
    for writer in writers:
        writer.join()
    return received / elapsed


def run(session):
    """ResultQueue against multiprocessing.SimpleQueue and faster-fifo"""
    if importlib.util.find_spec("faster_fifo") is None:
        raise BenchError("faster-fifo is not installed: run `pip install faster-fifo`.")
    rows = []
    for group, size, count in CASES:
        *others, ours = contenders = [Row(group, name) for name in QUEUES]
        ours.against = [[group, other.side] for other in others]
        for row in take_turns(contenders, session.repeats()):
            row.add({"rate": messages_a_second(QUEUES[row.side], size, count)})
        rows += contenders
    note = f"{WRITERS} writers and one reader, pickling included. Queues that can read in batches do so."
    return Table("The result queue", note, [Column("rate", "Messages a second", "more")], rows)
