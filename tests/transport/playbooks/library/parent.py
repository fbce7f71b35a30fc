#!/usr/bin/python
"""Reports its parent process, and the files of its zip that an import has had to compile."""

import os
import sys

from ansible.module_utils.basic import AnsibleModule

compiled = []
sys.addaudithook(lambda event, details: event == "compile" and compiled.append(str(details[1])))
import ansible.module_utils.tally  # noqa: E402, F401

AnsibleModule({}).exit_json(stdout=str(os.getppid()), compiled=[path for path in compiled if ".zip/" in path])
