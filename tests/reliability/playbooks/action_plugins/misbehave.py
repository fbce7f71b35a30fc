"""On host h1, go wrong in the way that `how` names."""

import os
import signal
import time

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display


class Unpicklable(str):
    def __reduce_ex__(self, protocol):
        raise ValueError("refused to be pickled")


class Unreadable(str):
    def __reduce_ex__(self, protocol):
        return int, ("refused to be unpickled",)


def smuggle(value):
    """Ansible converts the values of a result, so this one goes beside it, in the message that carries the result."""
    queue = Display()._final_q
    transport = queue.send_task_result.__self__

    def put_once(message):
        del transport.put
        transport.put((message, value))

    transport.put = put_once


class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        how = self._task.args["how"]
        if task_vars["inventory_hostname"] == "h1":
            with open(f"{task_vars['scratch']}/attempts", "a") as attempts:
                attempts.write(f"{how} {os.getpid()}\n")
            if how == "killed":
                os.kill(os.getpid(), signal.SIGKILL)
            elif how == "crashes":
                os.abort()
            elif how == "exits_silently":
                os._exit(0)
            elif how == "controller_killed":
                time.sleep(1)
                os.kill(os.getppid(), signal.SIGKILL)
            elif how == "unpicklable":
                smuggle(Unpicklable())
            elif how == "unreadable":
                smuggle(Unreadable())
        if how == "controller_killed":
            time.sleep(60)
        return {"changed": False}
