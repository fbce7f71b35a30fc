"""Use resources: keep `keep` MB for good, print `flood` MB, return `give` MB, take `seconds`, or call `system`."""

import os
import sys
import time

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

MB = 1_000_000


class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        keep, flood, give = (int(self._task.args.get(name, 0)) for name in ("keep", "flood", "give"))
        time.sleep(float(self._task.args.get("seconds", 0)))
        if command := self._task.args.get("system"):
            os.system(command)
        vars(sys).setdefault("hoard", []).append(b"x" * (keep * MB))
        for _ in range(flood * 10):
            Display().display("x" * (MB // 10), log_only=True)
            with open(f"{task_vars['scratch']}/printed", "a") as printed:
                printed.write(".")
        return {"changed": False, "pid": os.getpid(), "data": "x" * (give * MB)}
