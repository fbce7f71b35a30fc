from tests.differential.harness import compare

NESTING_CALLBACK = """
    from ansible.executor.task_queue_manager import TaskQueueManager
    from ansible.playbook.play import Play
    from ansible.plugins.callback import CallbackBase

    class CallbackModule(CallbackBase):
        CALLBACK_VERSION = 2.0
        CALLBACK_TYPE = "aggregate"

        def v2_playbook_on_task_start(self, task, is_conditional):
            if not task.name.startswith("Outer"):
                return
            manager, loader = task.get_variable_manager(), task.get_loader()
            source = {"hosts": "h1:h2", "gather_facts": False, "tasks": [{"set_fact": {"inner": "ran"}}]}
            inner = TaskQueueManager(manager._inventory, manager, loader, {}, run_additional_callbacks=False)
            try:
                inner.run(Play.load(source, variable_manager=manager, loader=loader))
            finally:
                inner.cleanup()
"""


def test_a_callback_runs_a_play_inside_a_play(project):
    project.write("callback_plugins/nesting.py", NESTING_CALLBACK)
    project.write(
        "site.yml",
        """
        - hosts: all
          gather_facts: false
          tasks:
            - debug: {msg: before}
            - {name: "Outer [any lane]", debug: {msg: during}}
            - {name: After, debug: {msg: "{{ inner | default('no') }}"}}
        """,
    )
    comparison = compare(project, "site.yml", models=("pool",), lanes=lambda run, model: [])
    assert [result["msg"] for _, result in sorted(comparison.stock.results("After").items())][:3] == [
        "ran",
        "ran",
        "no",
    ]
    assert comparison.myelin["pool"].lanes("After") == {"persistent": 6}
