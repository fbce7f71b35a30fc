"""Compiling and rendering: each optimisation is used, then made stale, with stock Ansible as the oracle."""

import pytest

from tests.ansible.speed.common import HAS_TAGS, messages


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
    assert hits["templates"]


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


@pytest.mark.parametrize("plugin", ["plain", "meddling"])
def test_compiled_code_outlasts_a_projects_own_filter(project, as_on_stock, tmp_path, plugin):
    project.write(
        "filter_plugins/mine.py",
        """
        import os, sys
        from jinja2 import pass_environment

        def plain(value):
            if templates := sys.modules.get("ansible_myelin._ansible.speed.templates"):
                with open(os.environ["COUNTS_FILE"], "a") as file:
                    print(sys.modules["ansible_myelin._patching"].register.find(templates.Templates).hits, file=file)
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
    assert last > first
