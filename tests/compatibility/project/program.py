"""A program written for Myelin 0.1.0. It must go on working as it is, so only ever add to it."""

import functools
import importlib.util
import os
import pickle
import queue
import select
import signal
import socket
import struct
import sys
import time

import ansible_myelin
from ansible_myelin import Listener, ResultQueue, Spawner, install, run_in_fork


def raised(call, *args, **kwargs):
    try:
        call(*args, **kwargs)
    except (Exception, SystemExit) as error:
        return error
    raise AssertionError(f"{call} raised nothing")


def children():
    assert Spawner().spawn(lambda: None).wait() == 0
    assert Spawner().spawn(lambda: os._exit(3), title="three").wait(timeout=30) == 3
    child = Spawner().spawn(lambda: time.sleep(60))
    assert isinstance(raised(child.wait, timeout=0.01), TimeoutError)
    os.kill(child.pid, signal.SIGKILL)
    assert child.wait(30) == -signal.SIGKILL


def results():
    results = ResultQueue()
    assert isinstance(raised(results.get, timeout=0.01), queue.Empty)
    assert isinstance(raised(results.get_many, timeout=0.01), queue.Empty)
    writer = results.writer()
    assert Spawner().spawn(lambda: [writer.put({"number": number}) for number in range(3)] and None).wait(30) == 0
    received = [results.get(timeout=30)]
    while len(received) < 3:
        received += results.get_many(timeout=30)
    assert received == [{"number": 0}, {"number": 1}, {"number": 2}]


def listener():
    for path in ("named.sock", None):
        listener = Listener(path=path)
        assert isinstance(raised(listener.accept, timeout=0.01), TimeoutError)
        with socket.socket(socket.AF_UNIX) as client:
            client.settimeout(30)
            client.connect(listener.path)
            client.sendall(struct.pack(">L", os.getpid()))
            assert select.select([listener.fileno()], [], [], 30)[0]
            accepted, pid, context_id = listener.accept(timeout=30)
            assert pid == os.getpid()
            assert struct.unpack(">LLL", client.recv(12, socket.MSG_WAITALL))[0] == context_id
            with accepted:
                client.sendall(b"x")
                assert select.select([accepted], [], [], 30)[0]
                assert accepted.recv(1) == b"x"
        path = listener.path
        listener.close()
        assert not os.path.exists(path)


def forks():
    assert run_in_fork(os.getpid, title="pid", timeout=30) != os.getpid()
    error = raised(run_in_fork, lambda: {}["key"])
    assert isinstance(error, KeyError)
    assert "Traceback" in str(error.__cause__)
    assert raised(run_in_fork, functools.partial(sys.exit, 7)).code == 7
    assert isinstance(raised(run_in_fork, lambda: lambda: None), pickle.PicklingError)
    assert isinstance(raised(run_in_fork, functools.partial(os._exit, 1)), ChildProcessError)
    assert isinstance(raised(run_in_fork, functools.partial(time.sleep, 60), timeout=0.05), TimeoutError)


def playbook():
    from ansible.cli.playbook import main

    install()
    ansible_myelin.install()
    return int(raised(main, ["ansible-playbook", "short.yml"]).code)


def process():
    import ansible.cli  # noqa: F401

    from ansible_myelin import process

    names = """
        LOG MAX_MESSAGE_SIZE Binding Broker ClassicBinding ClassicWorkerModel MuxProcess WorkerModel common_setup
        get_classic_worker_model get_cpu_count get_worker_model getenv_int increase_open_file_limit save_pid
        set_worker_model setup_pool shutting_down_msg worker_model_msg
    """
    return [name for name in names.split() if not hasattr(process, name)]


children()
results()
listener()
forks()
assert not {"ansible", "mitogen"} & sys.modules.keys()
assert run_in_fork(playbook) == 0
if importlib.util.find_spec("mitogen"):
    assert run_in_fork(process) == []
print("the program has ended")
