import pytest

from tests.ansible.speed.common import messages
from tests.support.project import RELEASE

SHOW = """
    - name: show
      debug:
        msg:
          - "{{ [low, shadowed, exported, hidden, late] | map('default', '-') }}"
          - "{{ query('varnames', '^(low|shadowed|exported|hidden|late|first_|second_)') }}"
          - "{{ [ansible_role_names | sort, ansible_dependent_role_names | sort] }}"
          - "{{ [ansible_play_role_names, role_names] }}"
"""


@pytest.fixture
def roles(make_project):
    project = make_project(hosts=2)
    for name, text in {
        "first/defaults": "{first_only: 1, low: first, shadowed: first}",
        "first/meta": "{dependencies: [base]}",
        "base/defaults": "{low: base, shadowed: base}",
        "base/vars": "{exported: base}",
        "second/defaults": "{shadowed: second, second_only: 2}",
        "second/vars": "{exported: second}",
        "private/defaults": "{hidden: private, shadowed: private}",
        "public/defaults": "{late: public, low: public}",
        "public/vars": "{exported: public}",
    }.items():
        project.write(f"roles/{name}/main.yml", text)
    for name in ("first", "second", "private", "public"):
        project.write(f"roles/{name}/tasks/main.yml", SHOW)
    project.write("show.yml", SHOW)
    project.write("file.yml", "{shadowed: file, exported: file}")
    return project


@pytest.mark.parametrize("vars_files", ["[]", "[file.yml]"])
def test_roles_that_join_the_play_keep_their_precedence_and_the_order_of_names(roles, as_on_stock, vars_files):
    roles.write(
        "site.yml",
        f"""
        - hosts: all
          gather_facts: false
          vars_files: {vars_files}
          roles: [first, {{role: second, low: parameter}}]
          tasks:
            - include_role: {{name: private}}
            - import_tasks: show.yml
            - include_role: {{name: public, public: true}}
            - include_vars: file.yml
              when: number == 1
            - import_tasks: show.yml
        """,
    )
    stock, hits = as_on_stock(roles)
    assert "public" in str(messages(stock, "show")["h2"][0])
    assert hits["layers"] > 10


def test_vars_is_the_same_however_it_is_first_read(roles, as_on_stock):
    roles.write(
        "action_plugins/look.py",
        """
        import json
        from ansible.plugins.action import ActionBase

        class ActionModule(ActionBase):
            def run(self, tmp=None, task_vars=None):
                every = task_vars["vars"]
                return {"msg": [type(every).__name__, dict.__len__(every) == len(every), json.dumps(every["low"])]}
        """,
    )
    roles.write(
        "site.yml",
        """
        - hosts: all
          gather_facts: false
          roles: [second, first]
          tasks:
            - debug: {msg: "{{ vars.low }} {{ vars['shadowed'] }} {{ 'low' in vars }} {{ vars | type_debug }}"}
            - debug: {msg: "{{ lookup('vars', 'vars').low }}"}
            - debug: {msg: "{{ vars.keys() | select('match', 'first_|second_') | list }}"}
            - debug: {msg: "{{ 'vars' in vars }} {{ vars.vars.low | default('-') }}"}
            - debug: {var: vars.exported}
            - {debug: {msg: "{{ ansible_delegated_vars.h1.vars.number }}"}, delegate_to: h1}
            - {set_fact: {low: "{{ vars.low }} {{ item }}"}, loop: [1, 2]}
            - {name: "plugin [unvetted]", look: {}}
        """,
    )
    stock, hits = as_on_stock(roles)
    assert messages(stock, "plugin [unvetted]")["h2"][0] == ("_AnsibleTaggedDict" if RELEASE >= (2, 20) else "dict")
    assert hits["layers"]
