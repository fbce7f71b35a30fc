"""The switch for wrappers that set ANSIBLE_CALLBACKS_ENABLED.

Ansible imports every file in a folder of callback plugins, whether it is enabled or not. A file there that imports
`CallbackModule` from this module turns Myelin on.
"""

import os
import sys

from ansible.errors import AnsibleError
from ansible.plugins.callback import CallbackBase
from ansible.utils.display import Display

import ansible_myelin

# These import callbacks only to describe them. Turning on would replace the last run's trace.
if os.path.basename(sys.argv[0]) not in ("ansible-config", "ansible-doc"):
    try:
        ansible_myelin.install()
    except AnsibleError as error:
        # The loader would make a warning of it and carry on, in spite of `required`.
        Display().error(str(error))
        sys.exit(1)


class CallbackModule(CallbackBase):
    """Ansible wants a class in each such file. It makes no instance, since nothing enables it."""

    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NEEDS_ENABLED = True
