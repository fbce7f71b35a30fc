import functools
import os

from ansible.executor.process.worker import WorkerProcess
from ansible.plugins.callback import CallbackBase

orig = WorkerProcess.run


@functools.wraps(orig)
def run(self):
    with open(os.environ["WRAPLOG"], "a") as f:
        f.write("run\n")
    return orig(self)


WorkerProcess.run = run


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
