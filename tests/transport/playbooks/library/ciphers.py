#!/usr/bin/python
"""Reports the cipher that OpenSSL's settings put first."""

import ssl

from ansible.module_utils.basic import AnsibleModule

AnsibleModule({}).exit_json(first=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).get_ciphers()[0]["name"])
