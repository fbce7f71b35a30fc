"""Each optimisation is used, and then made stale, with stock Ansible as the oracle."""

from importlib.metadata import version

import pytest

from tests.differential.harness import compare

HAS_TAGS = tuple(map(int, version("ansible-core").split(".")[:2])) >= (2, 19)


def messages(run, task):
    return {host: result.get("msg") for host, result in run.results(task).items()}


def test_keywords_keep_their_inherited_templated_and_omitted_values(project, as_on_stock):
    project.write(
        "site.yml",
        """
        - hosts: all
          gather_facts: false
          environment: {FROM_PLAY: "{{ number }}"}
          tasks:
            - ignore_errors: true
              no_log: "{{ number == 2 }}"
              block:
                - {name: Inherited, fail: {msg: "no {{ number }}"}}
                - {name: Omitted, fail: {msg: omitted}, ignore_errors: "{{ omit }}"}
                - {name: Looped, fail: {msg: "{{ item }}"}, loop: [1, 2], ignore_errors: "{{ item > 0 }}"}
                - {name: Converted, debug: {msg: fine}, retries: "2", delay: "0", check_mode: "yes"}
                - {name: Warned of, debug: {msg: fine}, collections: ["{{ number }}.x"]}
                - {name: Rejected, debug: {msg: never}, port: "{{ 'x' if number == 1 else 22 }}"}
        """,
    )
    stock, hits = as_on_stock(project, exit_codes=(0, 2))
    assert messages(stock, "Inherited")["h3"] == "no 3"
    assert hits["fields"]


def test_compiled_code_is_shared_but_values_and_folded_constants_are_not(project, as_on_stock):
    project.write("text.j2", "first {{ number }}")
    project.write("draw.j2", "{{ lookup('pipe', 'touch ' ~ scratch ~ '/' ~ (1000000000 | random)) }}")
    project.write(
        "site.yml",
        r"""
        - hosts: all
          gather_facts: false
          tasks:
            - {name: Draw, debug: {msg: "{{ lookup('template', 'draw.j2') }}"}}
            - {name: Before, debug: {msg: "{{ lookup('template', 'text.j2') }}"}}
            - {raw: "sed -i s/first/second/ {{ playbook_dir }}/text.j2", run_once: true}
            - {name: After, debug: {msg: "{{ lookup('template', 'text.j2') }}"}}
            - name: The same text under other delimiters
              debug: {msg: "{{ lookup('template', 'text.j2', variable_start_string='<<', variable_end_string='>>') }}"}
            - {name: Backslashes in a template, debug: {msg: "{{ 'a\\tb' | length }}"}}
            - {name: Backslashes in a condition, debug: {msg: ran}, when: "'a\\tb' | length == 3"}
        """,
    )
    stock, hits = as_on_stock(project)
    assert (messages(stock, "Before")["h2"], messages(stock, "After")["h2"]) == ("first 2", "second 2")
    assert len(list(project.scratch.iterdir())) == 6
    assert hits["templates"]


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
    assert hits["warmth"]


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
    assert bool(hits["tags"]) == (HAS_TAGS and version("ansible-core") >= "2.20")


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


def test_an_optimisation_whose_seam_is_broken_is_left_out(project, as_on_stock):
    project.write(
        "site/sitecustomize.py",
        """
        import importlib.abc, sys

        class BreakOneSeam(importlib.abc.MetaPathFinder):
            def find_spec(self, name, path, target=None):
                if name == "ansible_myelin._ansible.speed.warmth":
                    sys.modules["ansible_myelin._ansible.speed.templates"].SEAMS = ("jinja2:no_such_name",)

        sys.meta_path.insert(0, BreakOneSeam())
        """,
    )
    project.write(
        "site.yml",
        """
        - hosts: all
          gather_facts: false
          tasks:
            - debug: {msg: "{{ number }}"}
        """,
    )
    _, hits = as_on_stock(project, env={"PYTHONPATH": project.folder / "site"})
    assert hits["fields"]
    assert not hits["templates"]


def test_rendering_sees_each_value_as_it_is_now(project, as_on_stock):
    project.write(
        "site.yml",
        """
        - hosts: all
          gather_facts: false
          vars: {greeting: "{{ word }} {{ number }}", word: hello, header: "#jinja2:trim_blocks:False\\nplain"}
          tasks:
            - {name: Before, debug: {msg: "{{ greeting }}"}}
            - set_fact: {word: goodbye}
            - {name: After, debug: {msg: "{{ greeting }}"}}
            - {name: Only a header, debug: {msg: "{{ header }}"}}
        """,
    )
    stock, hits = as_on_stock(project)
    assert (messages(stock, "Before")["h6"], messages(stock, "After")["h6"]) == ("hello 6", "goodbye 6")
    assert (bool(hits["lazy_variables"]), bool(hits["plain_values"])) == (HAS_TAGS, HAS_TAGS)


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
    assert hits["deferral"] == 10


def test_workers_outlast_plays_and_batches(project):
    project.write(
        "site.yml",
        """
        - {hosts: all, gather_facts: false, tasks: [set_fact: {seen: "{{ number }}"}]}
        - hosts: all
          gather_facts: false
          serial: 2
          vars: {own: second}
          tasks:
            - name: Batch
              debug: {msg: "{{ [own, seen | int, ansible_play_batch, query('inventory_hostnames', 'all')] }}"}
              delegate_to: h1
        """,
    )
    comparison = compare(project, "site.yml", models=("pool",))
    assert messages(comparison.stock, "Batch")["h6"][:3] == ["second", 6, ["h5", "h6"]]
    assert comparison.myelin["pool"].report["workers_started"] <= 2


@pytest.mark.parametrize("odd", ["1", "2020-01-01"], ids=["hashed", "compared"])
def test_looped_includes_keep_their_order_repeats_and_hosts(project, as_on_stock, odd):
    project.write("inner.yml", '- {name: Inner, set_fact: {seen: "{{ seen | default([]) + [item | string] }}"}}')
    project.write(
        "site.yml",
        f"""
        - hosts: all
          gather_facts: false
          tasks:
            - include_tasks: inner.yml
              loop: [a, {{b: ["{{{{ number % 2 }}}}"]}}, a, {odd}, "{{{{ 'a' if number == 6 else 'z' }}}}"]
            - {{name: Seen, debug: {{msg: "{{{{ seen | map('first') | join }}}}"}}}}
            - include_tasks: inner.yml
              loop: [a, a]
              loop_control: {{extended: true}}
        """,
    )
    stock, hits = as_on_stock(project, in_controller=True, env={"ANSIBLE_FORKS": 1})
    assert (messages(stock, "Seen")["h1"], messages(stock, "Seen")["h6"]) == (
        "a{a" + odd[0] + "z",
        "aa" + odd[0] + "{a",
    )
    assert hits["includes"] == 6 * (5 + 2)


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


@pytest.mark.skipif(not HAS_TAGS, reason="older releases do not look for the caller")
def test_a_deprecation_names_the_collection_that_gave_it(project, as_on_stock):
    project.write(
        "collections/ansible_collections/acme/tools/plugins/filter/old.py",
        """
        from ansible.utils.display import Display

        def old(value):
            Display().deprecated("The old filter.", version="9.0.0")
            return value

        class FilterModule:
            def filters(self):
                return {"old": old}
        """,
    )
    project.write(
        "site.yml",
        """
        - hosts: all
          gather_facts: false
          tasks:
            - debug: {msg: "{{ number | acme.tools.old }}"}
        """,
    )
    env = {"MYELIN_TRUSTED_PLUGINS": "hits,recorder,acme.*", "ANSIBLE_DEPRECATION_WARNINGS": "true"}
    stock, hits = as_on_stock(project, env=env)
    assert "collection 'acme.tools'" in " ".join(stock.stderr.split())
    assert hits["callers"]


@pytest.mark.parametrize(("plugin", "is_reused"), [("plain", True), ("meddling", False)])
def test_compiled_code_outlasts_a_filter_that_cannot_reach_the_engine(
    project, as_on_stock, tmp_path, plugin, is_reused
):
    project.write(
        "filter_plugins/mine.py",
        """
        import os, sys
        from jinja2 import pass_environment

        def plain(value):
            if events := sys.modules.get("ansible_myelin._ansible.speed.events"):
                with open(os.environ["COUNTS_FILE"], "a") as file:
                    print(events.hits["templates"], file=file)
            return value

        class FilterModule:
            def filters(self):
                return {"plain": plain, "meddling": pass_environment(lambda environment, value: plain(value))}
        """,
    )
    project.write(
        "site.yml",
        f"""
        - hosts: h1
          gather_facts: false
          tasks:
            - {{name: "Loop [unvetted]", debug: {{msg: "{{{{ item | {plugin} }}}}"}}, loop: [1, 2, 3]}}
        """,
    )
    counts = tmp_path / "counts"
    as_on_stock(project, in_controller=True, env={"COUNTS_FILE": counts})
    first, *_, last = map(int, counts.read_text().split())
    assert (last > first) == is_reused


def test_garbage_is_collected_less_often_only_during_a_play(project):
    project.write(
        "callback_plugins/threshold.py",
        """
        import gc
        from ansible.plugins.callback import CallbackBase

        class CallbackModule(CallbackBase):
            CALLBACK_VERSION = 2.0
            CALLBACK_TYPE = "aggregate"

            def note(self, *args, **kwargs):
                print("threshold", gc.get_threshold()[0])

            v2_playbook_on_start = v2_playbook_on_task_start = v2_playbook_on_stats = note
        """,
    )
    project.write("site.yml", "- {hosts: h1, gather_facts: false, tasks: [debug: {}]}")
    output = project.playbook("site.yml", model="pool").expect(0).stdout
    before, during, after = (int(line.split()[1]) for line in output.splitlines() if line.startswith("threshold"))
    assert before == after < during
