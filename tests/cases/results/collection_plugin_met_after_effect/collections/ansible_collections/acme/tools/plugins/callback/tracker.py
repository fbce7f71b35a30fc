from ansible.plugins.callback.default import CallbackModule as Default
from ansible_collections.acme.tools.plugins.plugin_utils import state

DOCUMENTATION = """
name: tracker
type: stdout
short_description: Keeps the names of the tasks
description: Keeps the names of the tasks.
extends_documentation_fragment: [default_callback, result_format_callback]
"""


class CallbackModule(Default):
    CALLBACK_NAME = "acme.tools.tracker"

    def v2_playbook_on_task_start(self, task, is_conditional):
        state.TASKS.append(task.name)
        super().v2_playbook_on_task_start(task, is_conditional)
