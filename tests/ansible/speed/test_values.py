"""Reusing rendered values and other hosts' variables. One worker serves every job, so each stale entry would be hit."""

import pytest

from tests.ansible.speed.common import HAS_TAGS, messages
from tests.support.project import RELEASE


@pytest.fixture
def project(make_project):
    return make_project(hosts=3, forks=1)


def test_equal_is_not_the_same(project, as_on_stock):
    project.write(
        "site.yml",
        """
        - hosts: h1
          gather_facts: false
          vars: {inner: "{{ item | type_debug }} {{ item | to_json }} {{ item }}", outer: "<{{ inner }}>", word: a}
          tasks:
            - name: Values
              debug: {msg: "{{ outer }}"}
              loop: [&one 1, *one, 1.0, true, '1', 0.0, -0.0, [1], [true], {a: 1, b: 2}, {b: 2, a: 1}]
            - {name: Trusted, debug: {msg: "{{ text }}!"}, vars: {text: "{{ word }}"}}
            - {name: Unsafe, debug: {msg: "{{ text }}!"}, vars: {text: !unsafe "{{ word }}"}}
        """,
    )
    stock, hits = as_on_stock(project)
    assert len({item["msg"] for item in stock.results("Values")["h1"]["results"]}) == 10
    assert messages(stock, "Unsafe") == {"h1": "{{ word }}!"}
    assert hits["values"]


def test_each_kind_of_read_is_checked(project, as_on_stock):
    project.write("group_vars/all.yml", "{port: 80, site: west, address: '{{ site }}-{{ number }}'}")
    project.write(
        "show.yml",
        """
        - name: "Show {{ step }}"
          debug:
            msg:
              - "{{ later | default('absent') }}"
              - "{{ table.a | default('absent') }} {{ table['items'] is string }}"
              - "{{ groups.all | map('extract', hostvars, 'address') | join(' ') }}"
              - "{{ hostvars.h2.later | default('absent') }} {{ 'later' in hostvars.h3 }}"
              - "{{ 'h9' in hostvars }} {{ hostvars.h9 is defined }} {{ groups.extra | default([]) | length }}"
              - "{{ hostvars.h1.group_names | join }} {{ hostvars.h1.cached | default('absent') }}"
              - "{{ hostvars.h3.keys() | select('eq', 'later') | list | length }}"
              - "{{ ansible_facts.cached | default('absent') }} {{ hostvars.h1.from_file | default('absent') }}"
        """,
    )
    project.write("more.yml", "from_file: read")
    changes = [
        "set_fact: {later: here}",
        "set_fact: {table: {a: 2, items: x}}",
        "{set_fact: {site: east}, when: number == 2}",
        "add_host: {name: h9, groups: extra, number: 9}",
        "add_host: {name: h9, site: north}",
        "group_by: {key: odd}",
        "set_fact: {cached: kept, cacheable: true}",
        "include_vars: more.yml",
        "meta: clear_facts",
    ]
    steps = [f"    - {{import_tasks: show.yml, vars: {{step: {step}}}}}" for step in range(len(changes) + 1)]
    tasks = [line for change, step in zip(changes, steps[1:], strict=True) for line in (f"    - {change}", step)]
    head = "- hosts: h1:h2:h3\n  gather_facts: false\n  vars: {table: {b: 1}}\n  tasks:"
    project.write("site.yml", "\n".join([head, steps[0], *tasks, ""]))
    stock, hits = as_on_stock(project)
    shown = [str(messages(stock, f"Show {step}")["h1"]) for step in range(len(changes))]
    assert len(set(shown)) == len(changes)
    assert (hits["values"] > 50, hits["host_variables"] > 20) == (True, True)


def test_what_is_impure_runs_as_often_as_in_stock(project, as_on_stock):
    project.write("part.j2", "first")
    project.write(
        "filter_plugins/mine.py",
        """
        def count(value):
            with open(value, "a") as file:
                file.write("x")
            return ""

        class FilterModule:
            def filters(self):
                return {"count_calls": count, "basename": count}
        """,
    )
    project.write(
        "site.yml",
        """
        - hosts: all
          gather_facts: false
          vars:
            asked: "{{ lookup('pipe', 'printf x >>' ~ scratch ~ '/lookup') }}"
            around: "<{{ asked }}>"
            drawn: "{{ 1000000000 | random }}"
            moment: "{{ ('2020-01-01' | to_datetime('%Y-%m-%d')).now().isoformat() }}"
            drawn_again: "{{ drawn }}"
            moment_again: "{{ moment }}"
            included: "{% include 'part.j2' %}"
            there: "{{ (scratch ~ '/flag') is exists }}"
          tasks:
            - {debug: {msg: "{{ around }}{{ around }}"}, loop: [1, 2]}
            - {name: "Own [any lane]", debug: {msg: "{{ [scratch ~ '/own'] | map('count_calls') | join }}"}}
            - {name: "Shadow [any lane]", debug: {msg: "{{ (scratch ~ '/shadow') | basename }}"}}
            - assert: {that: ["drawn != drawn_again", "moment != moment_again"], quiet: true}
            - {name: Before, debug: {msg: "{{ included }} {{ there }}"}}
            - {raw: "echo second > {{ playbook_dir }}/part.j2; touch {{ scratch }}/flag", run_once: true}
            - {name: After, debug: {msg: "{{ included }} {{ there }}"}}
            - {name: Counts, raw: "cd {{ scratch }}; wc -c lookup own shadow; echo first > {{ playbook_dir }}/part.j2"}
        """,
    )
    stock, hits = as_on_stock(project, env={"MYELIN_TRUSTED_PLUGINS": "*"})
    assert (messages(stock, "Before")["h3"], messages(stock, "After")["h3"]) == ("first False", "second True")
    assert stock.results("Counts")["h1"]["stdout"].split()[:6] == ["6", "lookup", "3", "own", "3", "shadow"]
    assert hits["values"]


def test_no_job_can_change_a_reused_container_for_another(project, as_on_stock):
    project.write(
        "site.yml",
        """
        - hosts: all
          gather_facts: false
          vars:
            base: [{name: "{{ inventory_hostname }}", rows: [1]}]
            both: "{{ base + [{'name': 'fixed', 'rows': []}] }}"
            sorted: "{{ [3, 1, 2] | sort }}"
          tasks:
            - name: Change
              debug:
                msg: "{% set _ = both[1].rows.append(number) %}{% set _ = sorted.append(number) %}{{ [both, sorted] }}"
            - {name: Read, debug: {msg: "{{ [both, sorted] }}"}}
        """,
    )
    stock, hits = as_on_stock(project)
    assert messages(stock, "Change")["h3"][1] == [1, 2, 3, 3]
    assert messages(stock, "Read")["h2"] == [[{"name": "h2", "rows": [1]}, {"name": "fixed", "rows": []}], [1, 2, 3]]
    assert hits["values"]
    assert bool(hits["containers"]) == HAS_TAGS


@pytest.mark.skipif(RELEASE < (2, 20), reason="older releases do not deprecate facts")
def test_a_reused_value_warns_as_its_rendering_did(project, as_on_stock):
    project.write("group_vars/all.yml", "{port: 80, inner: '{{ ansible_system }}', outer: '<{{ inner }}>'}")
    project.write(
        "site.yml",
        """
        - hosts: all
          gather_facts: false
          tasks:
            - {setup: {gather_subset: ['!all', '!min', platform], filter: ansible_system}}
            - {name: Nested, debug: {msg: "{{ outer }}"}, register: nested}
            - {name: Direct, debug: {msg: "{{ ansible_system }}"}}
            - {name: Elsewhere, debug: {msg: "{{ ansible_system }}"}}
            - {name: Others, debug: {msg: "{{ hostvars.h1.outer }}"}, loop: [1, 2], register: others}
            - {name: Coerced, debug: {msg: "{{ 'maybe' | bool }}"}, register: coerced}
            - name: Kept
              debug: {msg: "{{ [nested.deprecations, others.results[1].warnings, coerced.deprecations] }}"}
        """,
    )
    stock, hits = as_on_stock(project, env={"ANSIBLE_DEPRECATION_WARNINGS": "true"})
    assert all(messages(stock, "Kept")["h3"])
    assert (hits["values"] > 10, hits["host_variables"] > 3) == (True, True)


@pytest.mark.long
@pytest.mark.skipif(HAS_TAGS, reason="with data tags, a template gets only copies and no text comes back unrendered")
@pytest.mark.parametrize("native", [False, True])
def test_a_copy_does_not_stand_in_for_a_text_or_a_variable(project, as_on_stock, native):
    project.write("host_vars/h1.yml", "raw: '{{ nowhere }}'")
    project.write("host_vars/h2.yml", "raw: '{{ nowhere }}'")
    project.write("more.ini", "h3 raw='{{ nowhere }}'")
    project.write(
        "lookup_plugins/loud.py",
        """
        from ansible.plugins.lookup import LookupBase
        from ansible.template import Templar

        class Loud(Templar):
            def do_template(self, *args, **kwargs):
                return super().do_template(*args, **kwargs).upper()

        class LookupModule(LookupBase):
            def run(self, terms, variables=None, **kwargs):
                return [kind(self._loader, {"word": "a"}).template("<{{ word }}>") for kind in (Templar, Loud)]
        """,
    )
    project.write(
        "site.yml",
        """
        - hosts: all
          gather_facts: false
          vars: {own: "{{ vars.rows }}", others: "{{ hostvars.h1.user.groups }}"}
          tasks:
            - {name: Types, debug: {msg: "{{ hostvars[inventory_hostname].raw | type_debug }}"}}
            - {name: "Subclass [any lane]", debug: {msg: "{{ lookup('loud') }}"}}
            - set_fact: {rows: "{{ [1] }}", user: "{{ {'groups': [1]} }}"}
            - name: "Change [any lane]"
              debug:
                msg:
                  - "{{ own | length }} {{ others | length }}"
                  - "{% set _ = own.append(2) %}{{ vars.rows | join }}!"
                  - "{% set _ = others.append(2) %}{{ hostvars.h1.user.groups | join }}!"
              run_once: true
            - {debug: {msg: "{{ 'a' | upper }}"}, loop: [1, 2]}
        """,
    )
    inventories = ("-i", "inventory.json", "-i", "more.ini")
    stock, hits = as_on_stock(project, *inventories, env={"ANSIBLE_JINJA2_NATIVE": native})
    assert messages(stock, "Types") == {"h1": "AnsibleUnicode", "h2": "AnsibleUnicode", "h3": "str"}
    assert messages(stock, "Subclass [any lane]")["h1"] == "<a>,<A>"
    assert messages(stock, "Change [any lane]")["h1"][1:] == ["12!" if native else "1!"] * 2
    assert hits["values"]


@pytest.mark.long
@pytest.mark.skipif(not HAS_TAGS, reason="older releases wrap no variables")
def test_a_filter_can_copy_the_variables_of_its_context(project, as_on_stock):
    project.write(
        "filter_plugins/mine.py",
        """
        from jinja2 import pass_context

        @pass_context
        def peek(context, name):
            twin = context.parent | {"word": "b"}
            return [twin[name], twin["word"], context.parent["word"]]

        class FilterModule:
            def filters(self):
                return {"peek": peek}
        """,
    )
    project.write(
        "site.yml",
        """
        - hosts: h1
          gather_facts: false
          vars: {word: a, inner: "<{{ word }}>"}
          tasks:
            - {name: "Peek [any lane]", debug: {msg: "{{ [word] + 'inner' | peek }}"}}
            - debug: {msg: "{{ [word] }}"}
        """,
    )
    stock, hits = as_on_stock(project, env={"MYELIN_TRUSTED_PLUGINS": "*"})
    assert messages(stock, "Peek [any lane]") == {"h1": ["a", "<a>", "b", "a"]}
    assert hits["containers"]


@pytest.mark.long
def test_variables_nest_as_deep_as_in_stock(project, as_on_stock):
    depth = 85 if HAS_TAGS else 125
    chain = [f"v{level}: '{{{{ v{level + 1} }}}}'" for level in range(depth)]
    project.write("group_vars/all.yml", "\n".join(["port: 80", *chain, f"v{depth}: '{{{{ inventory_hostname }}}}'"]))
    project.write(
        "lookup_plugins/limit.py",
        """
        import sys
        from ansible.plugins.lookup import LookupBase

        class LookupModule(LookupBase):
            def run(self, terms, variables=None, **kwargs):
                return [str(sys.getrecursionlimit())]
        """,
    )
    project.write(
        "site.yml",
        """
        - hosts: h1:h2
          gather_facts: false
          tasks:
            - {name: "Deep [any lane]", debug: {msg: "{{ v0 }} {{ hostvars.h3.v0 }} {{ lookup('limit') }}"}}
            - {name: Again, debug: {msg: "{{ hostvars.h3.v0 }}"}}
        """,
    )
    stock, hits = as_on_stock(project, env={"MYELIN_TRUSTED_PLUGINS": "*"})
    assert messages(stock, "Deep [any lane]") == {"h1": "h1 h3 1000", "h2": "h2 h3 1000"}
    assert hits["values"]


@pytest.mark.long
def test_a_recursive_loop_is_named(project):
    project.write("group_vars/all.yml", "{port: 80, circle: '{{ circle }}'}")
    project.write("site.yml", "[{hosts: h1, gather_facts: false, tasks: [{name: Loop, debug: {msg: '{{ circle }}'}}]}]")
    run = project.run("ansible-playbook", "site.yml", model="pool")
    assert "recursive loop detected in template" in messages(run, "Loop")["h1"].lower()


@pytest.mark.long
def test_a_change_to_a_hosts_facts_lasts_for_one_read(project, as_on_stock):
    project.write(
        "site.yml",
        """
        - hosts: h1:h2
          gather_facts: false
          tasks:
            - {set_fact: {role_names: [1], cacheable: true}, when: number == 2}
            - name: "Change [any lane]"
              debug:
                msg:
                  - "{{ hostvars.h2.ansible_facts.role_names.append(2) }}"
                  - "{{ hostvars.h2.ansible_facts.role_names | join }}!"
              loop: [1, 2]
            - {debug: {msg: "{{ hostvars.h3.number + item }}"}, loop: [1, 2]}
        """,
    )
    stock, hits = as_on_stock(project)
    assert [item["msg"][1] for item in stock.results("Change [any lane]")["h1"]["results"]] == ["1!", "1!"]
    assert hits["host_variables"]
