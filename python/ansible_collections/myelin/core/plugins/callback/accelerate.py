"""The switch."""

DOCUMENTATION = """
name: accelerate
type: aggregate
short_description: Run tasks on Myelin's persistent workers
description:
  - Turns on Myelin, which gives the same results for a fraction of the controller's CPU.
  - It works with the strategy that you have, with or without Mitogen, and prints nothing unless asked to.
  - Run C(myelin doctor) to check the set-up.
author: The Myelin maintainers (!UNKNOWN)
requirements:
  - the Python package C(ansible-myelin)
  - C(callbacks_enabled = myelin.core.accelerate) in the C([defaults]) section of C(ansible.cfg)
options:
  enabled:
    description: >-
      V(false) keeps Myelin off, however it was switched on and even with C(required). V(true) does not switch it on.
    type: bool
    default: true
    env: [{name: MYELIN_ENABLED}]
    ini: [{section: myelin, key: enabled}]
  process_model:
    description: >-
      V(pool) keeps workers between jobs. V(forking) starts a process for each job, as Ansible does. V(threading) runs
      many jobs in each of a few processes. A job is one task on one host.
    type: str
    default: pool
    env: [{name: MYELIN_PROCESS_MODEL}]
    ini: [{section: myelin, key: process_model}]
  transport:
    description: >-
      V(stock) starts ssh and Python for each task. V(mitogen) keeps both running on each host, under any strategy,
      and leaves to stock what it is not known to do alike.
    type: str
    default: stock
    env: [{name: MYELIN_TRANSPORT}]
    ini: [{section: myelin, key: transport}]
  required:
    description: Fail if Myelin cannot run. Otherwise it warns and leaves Ansible as it is.
    type: bool
    default: false
    env: [{name: MYELIN_REQUIRED}]
    ini: [{section: myelin, key: required}]
  trusted_plugins:
    description: >-
      Names or patterns, such as V(my_filter) or V(my.collection.*), of plugins after which a worker may be reused.
      They must keep nothing from one call to the next.
    type: list
    elements: str
    default: []
    env: [{name: MYELIN_TRUSTED_PLUGINS}]
    ini: [{section: myelin, key: trusted_plugins}]
  optimisations:
    description: >-
      The optimisations to use, as V(all), V(none) or a list such as V(all, -templates). C(myelin doctor --patches)
      lists their names.
    type: str
    default: all
    env: [{name: MYELIN_OPTIMISATIONS}]
    ini: [{section: myelin, key: optimisations}]
  summary:
    description: Print totals on stdout after the recap. Leave it off where a program parses stdout.
    type: bool
    default: false
    env: [{name: MYELIN_SUMMARY}]
    ini: [{section: myelin, key: summary}]
  report:
    description: A file for where the run's time went, as JSON. C(myelin report) prints it.
    type: str
    env: [{name: MYELIN_REPORT}]
    ini: [{section: myelin, key: report}]
  trace:
    description: A file for a timeline of the jobs, in the Chrome trace format that Perfetto opens.
    type: str
    env: [{name: MYELIN_TRACE}]
    ini: [{section: myelin, key: trace}]
  stall_notice:
    description: Name on stderr the jobs that have run for this many seconds. V(0) means never.
    type: str
    default: "0"
    env: [{name: MYELIN_STALL_NOTICE}]
    ini: [{section: myelin, key: stall_notice}]
"""

import os
import sys
from typing import Any

from ansible import constants
from ansible.plugins.callback import CallbackBase

import ansible_myelin

_NAME = "myelin.core.accelerate"
# These import callbacks only to describe them. Turning on would replace the last run's trace.
_DESCRIBERS = ("ansible-config", "ansible-doc")

# Ad hoc commands import an enabled callback but make no instance of it, so the import has to be the switch.
if _NAME in (constants.CALLBACKS_ENABLED or ()) and os.path.basename(sys.argv[0]) not in _DESCRIBERS:
    ansible_myelin.install()


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = _NAME
    CALLBACK_NEEDS_ENABLED = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # It wants no events, and each would cost a copy of the result.
        self.disabled = True

    def set_options(self, *args: Any, **kwargs: Any) -> None:
        """Myelin reads its settings itself, and more leniently."""
