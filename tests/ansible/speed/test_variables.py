"""Making variables: each optimisation is used, then made stale, with stock Ansible as the oracle."""

import pytest

from tests.ansible.speed.common import HAS_TAGS, messages


@pytest.mark.parametrize("cache", ["memory", "jsonfile"])
def test_facts_follow_each_change(project, as_on_stock, cache):
    show = 'debug: {msg: "{{ [ansible_facts.tree | d(0), tree | d(0), hostvars.h1.ansible_facts.tree | d(0)] }}"}'
    project.write(
        "site.yml",
        f"""
        - hosts: all
          gather_facts: false
          tasks:
            - set_fact: {{tree: {{leaves: [1]}}, cacheable: true}}
            - {{name: First, {show}}}
            - {{name: Again, {show}}}
            - set_fact: {{tree: {{leaves: [2]}}, cacheable: true}}
            - {{name: Second, {show}}}
            - meta: clear_facts
            - {{name: Cleared, {show}}}
        """,
    )
    env = {"ANSIBLE_CACHE_PLUGIN": cache, "ANSIBLE_CACHE_PLUGIN_CONNECTION": project.scratch / "facts"}
    stock, hits = as_on_stock(project, env=env)
    assert messages(stock, "Second")["h6"] == [{"leaves": [2]}] * 3
    assert messages(stock, "Cleared")["h6"][0] == 0
    assert hits["facts"]
    assert hits["layers"]


def test_lists_of_hosts_follow_failures_and_additions(make_project, as_on_stock):
    project = make_project(hosts=66)
    sizes = (
        "ansible_play_hosts, ansible_play_batch, ansible_play_hosts_all, ansible_current_hosts, ansible_failed_hosts"
    )
    show = f"debug: {{msg: \"{{{{ [{sizes}] | map('length') | list }}}}\"}}, run_once: true"
    project.write("inner.yml", "- {name: Included, debug: {msg: in}, run_once: true}")
    project.write(
        "site.yml",
        f"""
        - hosts: all
          gather_facts: false
          tasks:
            - {{name: Before, {show}}}
            - {{fail: {{msg: planned}}, when: number > 2}}
            - add_host: {{name: late}}
            - {{name: After, {show}}}
            - include_tasks: inner.yml
        """,
    )
    stock, hits = as_on_stock(project, exit_codes=(2,))
    assert messages(stock, "Before")["h1"] == [66, 66, 66, 66, 0]
    assert messages(stock, "After")["h1"] == [3, 2, 67, 2, 64]
    assert hits["host_lists"]


def test_a_vars_file_is_parsed_again_when_its_text_changes(project, as_on_stock):
    project.write("values.yml", "colour: red")
    project.write(
        "site.yml",
        """
        - hosts: all
          gather_facts: false
          vars_files: [values.yml]
          tasks:
            - {name: Before, debug: {msg: "{{ colour }}"}, delegate_to: h1}
            - {raw: "sed -i s/red/tan/ {{ playbook_dir }}/values.yml", run_once: true}
            - {name: After, debug: {msg: "{{ colour }}"}, delegate_to: h1}
        """,
    )
    stock, hits = as_on_stock(project)
    assert (messages(stock, "Before")["h6"], messages(stock, "After")["h6"]) == ("red", "tan")
    assert hits["vars_files"]


def test_the_controller_makes_variables_again_when_it_must_read_files(project, as_on_stock):
    """It is the controller's first reading of a file that counts, so it cannot leave that to a worker."""
    project.write("group_vars/late.yml", "colour: red")
    project.write(
        "site.yml",
        """
        - hosts: all
          gather_facts: false
          tasks:
            - debug: {msg: first}
            - debug: {msg: deferred}
            - {group_by: {key: late}, when: number == 6}
            - {name: Before, debug: {msg: "{{ colour | default('none') }}"}}
            - {raw: "sed -i s/red/tan/ {{ playbook_dir }}/group_vars/late.yml", run_once: true}
            - {name: After, debug: {msg: "{{ colour | default('none') }}"}}
        """,
    )
    stock, hits = as_on_stock(project, in_controller=True)
    assert (messages(stock, "Before")["h6"], messages(stock, "After")["h6"]) == ("red", "red")
    assert hits["deferral"] == 13


@pytest.mark.parametrize("place", ["self", "CallbackBase", "nowhere"])
@pytest.mark.long
def test_a_callback_is_heeded_wherever_it_keeps_its_method(project, as_on_stock, place):
    project.write(
        "callback_plugins/late.py",
        f"""
        from ansible.plugins.callback import CallbackBase

        def on_start(*args):
            host = args[-2]
            host.set_variable("starts", host.vars.get("starts", 0) + 1)

        class CallbackModule(CallbackBase):
            CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "aggregate", "late"

            def v2_playbook_on_play_start(self, play):
                if {place == "nowhere"}:
                    del CallbackBase.v2_runner_on_start
                else:
                    {place}.v2_runner_on_start = on_start

            def __getattr__(self, name):
                return on_start if name == "v2_runner_on_start" else object.__getattribute__(self, name)
        """,
    )
    project.write(
        "site.yml",
        """
        - hosts: all
          gather_facts: false
          tasks:
            - {name: "First [any lane]", debug: {msg: "{{ starts | default(0) }}"}}
            - {name: "Second [any lane]", debug: {msg: "{{ starts | default(0) }}"}}
        """,
    )
    stock, hits = as_on_stock(project, in_controller=True)
    # From 2.19, Ansible lists a callback's methods as it loads it.
    assert {int(starts) > 0 for starts in messages(stock, "Second [any lane]").values()} == {not HAS_TAGS}
    assert not hits["deferral"]


@pytest.mark.skipif(not HAS_TAGS, reason="older releases have no tags")
def test_copies_of_tagged_values_keep_their_tags_and_their_shape(project, as_on_stock):
    project.write(
        "action_plugins/copies.py",
        """
        import copy
        from ansible._internal._datatag._tags import Origin
        from ansible.plugins.action import ActionBase

        class ActionModule(ActionBase):
            def run(self, tmp=None, task_vars=None):
                inner = Origin(description="inner").tag([[1]])
                outer = Origin(description="outer").tag({"a": inner, "b": inner})
                inner.append(outer)
                deep, shallow = copy.deepcopy(outer), inner.copy()
                shape = [deep["a"] is deep["b"], deep["a"][1] is deep, deep["a"][0] is not inner[0]]
                shape += [shallow is not inner, shallow[0] is inner[0], deep["a"][0] == [1]]
                return {"msg": [all(shape), *(Origin.get_tag(x).description for x in (deep, deep["a"], shallow))]}
        """,
    )
    project.write(
        "site.yml",
        """
        - hosts: all
          gather_facts: false
          tasks:
            - {name: Copy, copies: {}}
        """,
    )
    stock, hits = as_on_stock(project, env={"MYELIN_TRUSTED_PLUGINS": "hits,recorder,copies"})
    assert messages(stock, "Copy")["h3"] == [True, "outer", "inner", "inner"]
    assert hits["tags"]
