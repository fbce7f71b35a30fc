import ctypes
import errno
import os
import random
import select
import socket
import stat
import struct
import threading
from pathlib import Path

import pytest

from ansible_myelin import Listener, Spawner
from tests.native.clients import assert_serves, dial, greet
from tests.native.processes import PATIENCE, isolated, run_python

NOBODY = 65534


def assert_nobody_is_waiting(listener):
    with pytest.raises(TimeoutError):
        listener.accept(0.1)


@isolated
def test_the_descriptor_is_readable_while_a_client_waits():
    listener = Listener()
    assert not select.select([listener], [], [], 0)[0]
    greet(dial(listener.path))
    assert select.select([listener], [], [], PATIENCE)[0]
    listener.accept(0)
    assert not select.select([listener], [], [], 0)[0]


@isolated
def test_the_socket_is_private_whatever_the_umask():
    os.umask(0)
    listener = Listener()
    path = Path(listener.path)
    assert [stat.S_IMODE(file.stat().st_mode) for file in (path, path.parent)] == [0o600, 0o700]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can run a client as another user")
@isolated
def test_another_user_is_refused_even_if_the_file_modes_let_them_in():
    listener = Listener()
    path = Path(listener.path)
    path.parent.chmod(0o711)
    path.chmod(0o666)

    def stranger():
        os.chdir(path.parent)  # The folders above may be closed to the other user.
        os.setuid(NOBODY)
        client = dial(path.name)
        # The listener hangs up, before or after our greeting, and never answers.
        with pytest.raises((ConnectionError, struct.error)):
            greet(client)

    assert Spawner().spawn(stranger).wait(2 * PATIENCE) == 0
    assert_nobody_is_waiting(listener)
    assert_serves(listener)


@isolated
def test_stalled_clients_delay_nobody():
    Spawner()  # For the descriptors.
    listener = Listener()
    stalled = [dial(listener.path) for _ in range(400)]
    for client in stalled[-10:]:
        client.sendall(b"\0\0")
    assert_serves(listener)
    stalled[-1].sendall(b"\0\7")
    assert listener.accept(PATIENCE)[1] == 7


@isolated
def test_clients_that_hang_up_early_are_forgotten():
    listener = Listener()
    for length in range(4):
        with dial(listener.path) as client:
            client.sendall(b"\xff" * length)
    assert_nobody_is_waiting(listener)
    assert_serves(listener)


@isolated
def test_rubbish_stays_on_its_own_connection():
    listener = Listener()
    rubbish = random.Random(1).randbytes(10_000)
    client = dial(listener.path)
    client.sendall(rubbish)
    served, _, _ = listener.accept(PATIENCE)
    assert_serves(listener)
    # Any four bytes are a pid. What follows is for the router to judge, and none of it may be lost.
    assert served.recv(len(rubbish) - 4, socket.MSG_WAITALL) == rubbish[4:]


@isolated
def test_a_burst_of_clients_is_served_with_distinct_ids():
    Spawner()  # For the descriptors.
    listener = Listener()
    clients = [dial(listener.path) for _ in range(200)]
    given = [greet(client)[0] for client in clients]
    assert len(set(given)) == len(clients)
    assert [listener.accept(PATIENCE)[2] for _ in clients] == given


@isolated
def test_the_handshake_needs_no_gil():
    listener = Listener()
    client = dial(listener.path)
    client.setblocking(True)
    libc = ctypes.PyDLL(None)  # Calls through a PyDLL keep the GIL.
    answer = ctypes.create_string_buffer(12)
    assert libc.write(client.fileno(), struct.pack(">L", 7), 4) == 4
    assert libc.read(client.fileno(), answer, 12) == 12
    assert struct.unpack(">LLL", answer.raw)[2] == os.getpid()


@isolated
def test_mitogens_own_client_connects():
    import mitogen.core
    import mitogen.unix

    listener = Listener()

    def client():
        router, mux = mitogen.unix.connect(listener.path)
        mux.send(mitogen.core.Message(data=b"hello", handle=1234))
        router.broker.shutdown()
        router.broker.join()

    child = Spawner().spawn(client)
    served, pid, context_id = listener.accept(PATIENCE)
    header = served.recv(mitogen.core.Message.HEADER_LEN, socket.MSG_WAITALL)
    _, destination, source, _, handle, _, length = struct.unpack(mitogen.core.Message.HEADER_FMT, header)
    assert (pid, destination, source, handle) == (child.pid, 0, context_id, 1234)
    assert served.recv(length, socket.MSG_WAITALL) == b"hello"
    served.close()
    assert child.wait(PATIENCE) == 0


def test_a_tmpdir_too_long_for_a_socket_works(tmp_path):
    folder = tmp_path / ("long" * 50)
    folder.mkdir()
    program = """
        import os, tempfile
        from ansible_myelin import Listener
        from tests.native.clients import assert_serves

        assert tempfile.gettempdir() == os.environ["TMPDIR"]
        assert_serves(Listener())
    """
    assert run_python(program, environment={"TMPDIR": str(folder)}) == (0, "")


@pytest.mark.parametrize(("ending", "expected"), [("pass", 0), ("raise SystemExit(3)", 3), ("1 / 0", 1)])
def test_the_socket_and_its_folder_are_removed_on_exit(ending, expected):
    status, output = run_python(f"""
        import ctypes, os
        from ansible_myelin import Listener

        listener = Listener()
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(listener))  # So that it is never freed.
        assert os.path.exists(listener.path)
        print(listener.path, flush=True)
        {ending}
    """)
    path = Path(output.splitlines()[0])
    assert (status, path.is_absolute(), path.parent.exists()) == (expected, True, False)


@isolated
def test_a_child_cannot_take_its_parents_socket_away():
    listener = Listener()

    def child():
        with pytest.raises(RuntimeError, match="belongs to process"):
            listener.accept(0)
        listener.close()

    assert Spawner().spawn(child).wait(PATIENCE) == 0
    assert_serves(listener)


@isolated
def test_closing_removes_the_socket_and_ends_a_wait():
    listener = Listener()
    closer = threading.Timer(0.1, listener.close)
    closer.start()
    with pytest.raises(ValueError, match="closed"):
        listener.accept()
    closer.join()
    listener.close()
    assert not Path(listener.path).parent.exists()


@isolated
def test_a_given_path_replaces_only_a_dead_socket():
    home = Listener()  # Its folder has a path short enough for sockets.
    path = Path(home.path).with_name("given")
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(path))
    listener = Listener(path)
    with pytest.raises(OSError) as refusal:
        Listener(path)
    assert refusal.value.errno == errno.EADDRINUSE
    assert_serves(listener)
    listener.close()
    assert not path.exists()
    with pytest.raises(ValueError, match="give a shorter one"):
        Listener(path.with_name("long" * 50))
