"""Runs one command as a subreaper and measures its whole process tree: a JSON request in, JSON out.

This is a process of its own so that the SSH server, and so the targets, are not among its descendants.
"""

import contextlib
import ctypes
import json
import os
import resource
import signal
import subprocess
import sys
import threading
import time

import psutil

from benches.gate import Gate
from benches.sampler import GONE, SSH_CLIENTS, Sampler, cpu_seconds

PR_SET_CHILD_SUBREAPER = 36
ORPHAN_SECONDS = 5
# Sampling a large tree is slow. Resting this many times as long keeps it from slowing the run.
REST_FACTOR = 8


def become_subreaper():
    if ctypes.CDLL(None, use_errno=True).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise OSError(ctypes.get_errno(), "cannot become a subreaper")


def keep_sampling(sampler, interval, gate, finished):
    rest = interval
    while not finished.wait(rest):
        began = time.thread_time()
        sampler.sample()
        rest = max(interval, (time.thread_time() - began) * REST_FACTOR)
        if gate:
            gate.notice(sampler.samples[-1]["waiting"])


def reap_orphans(patience) -> list[str]:
    """Collects every descendant, so that its CPU time counts. Returns the names of those that would not end."""
    deadline = time.monotonic() + patience
    survivors = {}
    while children := psutil.Process().children():
        for child in children:
            with contextlib.suppress(*GONE):
                if os.waitpid(child.pid, os.WNOHANG)[0]:
                    continue
                if time.monotonic() > deadline:
                    survivors[child.pid] = child.name()
                    child.kill()
                elif child.name() in SSH_CLIENTS:
                    child.terminate()  # A ControlPersist master stays on purpose.
        time.sleep(0.01)
    return sorted(survivors.values())


def measure(command, environment, output, timeout, interval=None, memory=False, server=None, gate=None):
    sampler, finished = Sampler(server, memory), threading.Event()
    sampling = threading.Thread(target=keep_sampling, args=(sampler, interval, gate and Gate(*gate), finished))
    with open(output, "wb") as log:
        began = time.monotonic()
        controller = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    signal.signal(signal.SIGALRM, lambda *_: os.kill(controller.pid, signal.SIGKILL))
    signal.alarm(timeout)
    if interval:
        sampling.start()
    try:
        # Left unreaped for a moment, because only then can its own time be told from its children's.
        os.waitid(os.P_PID, controller.pid, os.WEXITED | os.WNOWAIT)
        wall = time.monotonic() - began
        own = cpu_seconds(controller.pid)
    finally:
        signal.alarm(0)
        finished.set()
        if interval:
            sampling.join()
        controller.kill()
        status = controller.wait()
        survivors = reap_orphans(ORPHAN_SECONDS)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return {
        "status": status,
        "wall": wall,
        "cpu": usage.ru_utime + usage.ru_stime,
        "controller_cpu": own,
        "ssh_cpu": sum(sampler.ssh_cpu.values()),
        "samples": sampler.samples,
        "survivors": survivors,
    }


if __name__ == "__main__":
    become_subreaper()
    # Stock Ansible and Mitogen need more than the usual 1,024 descriptors at high forks.
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    json.dump(measure(**json.load(sys.stdin)), sys.stdout)
