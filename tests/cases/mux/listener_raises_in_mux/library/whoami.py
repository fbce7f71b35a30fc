#!/usr/bin/python
import os

from ansible.module_utils.basic import AnsibleModule

m = AnsibleModule({"die": {"type": "bool", "default": False}})
if m.params["die"]:
    os._exit(3)
m.exit_json(pid=os.getpid(), uid=os.getuid())
