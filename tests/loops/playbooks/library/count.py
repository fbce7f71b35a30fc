#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

module = AnsibleModule({"last": {"type": "int"}}, supports_check_mode=True)
module.warn(f"counting from {module.params['last']}")
module.exit_json(ansible_facts={"counter": module.params["last"] + 1})
