#!/usr/bin/python
"""Leaves behind all that it can, and reports what it found."""

import atexit
import os
import pkgutil
import signal
import sys
import threading
import time

from ansible.module_utils import basic, tally

module = basic.AnsibleModule({"how": {}, "path": {}})
how, path = module.params["how"], module.params["path"]
found = {
    "calls": tally.count(),
    "marks": [hasattr(basic, "mark"), os.environ.get("MARK"), os.umask(0o777), os.getcwd()],
    "signal": str(signal.signal(signal.SIGCHLD, signal.SIG_IGN)),
    "descriptors": len(os.listdir("/proc/self/fd")),
    "threads": threading.active_count(),
    "terminal": [os.isatty(fd) for fd in range(3)],
    "source": b"def count" in pkgutil.get_data("ansible.module_utils", "tally.py"),
    "mitogen": [name for name in sys.modules if "mitogen" in name or "myelin" in name],
}
basic.mark = os.environ["MARK"] = "left"
os.chdir("/")
if how == "unflushed":
    os.umask(0o022)
    kept = open(path, "w")  # noqa: SIM115
    kept.write("from the module\n")
    threading.Thread(target=lambda: (time.sleep(0.1), kept.write("from a thread\n"))).start()
    atexit.register(kept.write, "at exit\n")
elif how == "silent":
    os._exit(3)
elif how == "noisy":
    os.write(1, b"before\n")
elif how == "raise":
    raise ValueError("as planned")
module.exit_json(**found)
