"""Finding plugins and their options: each optimisation is used, then made stale, with stock Ansible as the oracle."""

from tests.ansible.speed.common import messages


def test_a_role_that_overrides_a_plugin_is_obeyed_after_the_built_in_one_was_used(project, as_on_stock):
    project.write(
        "roles/late/filter_plugins/mine.py",
        """
        from jinja2 import pass_context

        class FilterModule:
            def filters(self):
                return {"upper": pass_context(lambda context, text: "overridden")}
        """,
    )
    project.write(
        "roles/late/action_plugins/service.py",
        """
        from ansible.plugins.action import ActionBase

        class ActionModule(ActionBase):
            def run(self, tmp=None, task_vars=None):
                return {"msg": "the role's"}
        """,
    )
    project.write("roles/late/tasks/main.yml", '- {name: "Own action [unvetted]", service: {name: none}}')
    project.write(
        "site.yml",
        """
        - hosts: all
          gather_facts: false
          tasks:
            - {name: Before, debug: {msg: "{{ inventory_hostname | upper }}"}}
            - include_role: {name: late}
            - {name: "After [unvetted]", debug: {msg: "{{ inventory_hostname | upper }}"}}
            - debug: {msg: settle}
        """,
    )
    stock, hits = as_on_stock(project)
    assert (messages(stock, "Before")["h1"], messages(stock, "After [unvetted]")["h1"]) == ("H1", "overridden")
    assert messages(stock, "late : Own action [unvetted]")["h1"] == "the role's"
    assert hits["plugin_lookup"]
    assert hits["preload"]


def test_an_option_follows_variables_and_the_controllers_environment(project, as_on_stock):
    project.write(
        "callback_plugins/mover.py",
        """
        import os
        from ansible.plugins.callback import CallbackBase

        class CallbackModule(CallbackBase):
            CALLBACK_VERSION = 2.0
            CALLBACK_TYPE = "aggregate"

            def v2_playbook_on_task_start(self, task, is_conditional):
                if task.name.startswith("After"):
                    os.environ["ANSIBLE_SSH_RETRIES"] = "77"
        """,
    )
    show = (
        "debug: {msg: \"{{ lookup('config', 'reconnection_retries', plugin_type='connection', plugin_name='ssh') }}\"}"
    )
    project.write(
        "site.yml",
        f"""
        - hosts: all
          gather_facts: false
          tasks:
            - {{name: Before, {show}}}
            - {{name: Variable, {show}, vars: {{ansible_ssh_retries: 33}}}}
            - {{name: "After [any lane]", {show}}}
        """,
    )
    stock, hits = as_on_stock(project)
    seen = [int(messages(stock, task)["h6"]) for task in ("Before", "Variable", "After [any lane]")]
    assert seen == [0, 33, 77]
    assert hits["options"]


def test_a_shells_temporary_folders_follow_its_variables(project, as_on_stock):
    project.write(
        "site.yml",
        """
        - hosts: h1,h2
          gather_facts: false
          tasks:
            - {raw: "true", vars: {ansible_system_tmpdirs: [/tmp/]}}
            - {raw: "true", vars: {ansible_system_tmpdirs: [/tmp/]}}
            - {name: Relative, raw: "true", vars: {ansible_system_tmpdirs: [tmp/]}, when: number == 2}
        """,
    )
    stock, hits = as_on_stock(project, exit_codes=(2,))
    assert "relative path" in stock.output
    assert hits["options"]
