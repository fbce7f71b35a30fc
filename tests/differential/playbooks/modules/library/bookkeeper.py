#!/usr/bin/python
"""A package manager that every machine has, and that needs no seconds to read its cache."""

from ansible.module_utils.basic import AnsibleModule

module = AnsibleModule({"name": {}, "state": {}}, supports_check_mode=True)
module.exit_json(changed=True, pretending=module.check_mode)
