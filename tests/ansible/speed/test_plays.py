"""Tasks, includes and plays: each optimisation is used, then made stale, with stock Ansible as the oracle."""

import pytest

from tests.ansible.speed.common import messages
from tests.differential.harness import compare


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
@pytest.mark.long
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
