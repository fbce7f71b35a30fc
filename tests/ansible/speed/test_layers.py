import json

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


def test_group_variables_follow_a_host_into_new_groups(make_project, as_on_stock):
    project = make_project(hosts=2)
    project.write("group_vars/all/a.yml", "{colour: red, size: 1}")
    project.write("group_vars/all/b.yml", "{colour: green}")
    project.write("group_vars/odd.yml", "{colour: blue}")
    project.write(
        "site.yml",
        """
        - hosts: all
          gather_facts: false
          tasks:
            - debug: {msg: "{{ colour }} {{ size }} {{ hostvars.h1.colour }}"}
            - {group_by: {key: odd}, when: number is odd, name: group_by}
            - copy: {content: "{size: 2}", dest: "{{ playbook_dir }}/group_vars/all/c.yml"}
              run_once: true
            - {name: after, debug: {msg: "{{ colour }} {{ size }} {{ hostvars.h1.colour }}"}}
            - {file: {path: "{{ playbook_dir }}/group_vars/all/c.yml", state: absent}, run_once: true}
        """,
    )
    stock, hits = as_on_stock(project)
    assert messages(stock, "after") == {"h1": "blue 1 blue", "h2": "green 1 blue"}
    assert hits["group_vars"]


def test_a_collections_file_is_compiled_once_and_again_when_its_text_changes(make_project):
    project = make_project(hosts=2, forks=1)
    folder = "collections/ansible_collections/acme/tools/plugins"
    project.write(f"{folder}/plugin_utils/edition.py", "EDITION = 1")
    project.write(
        f"{folder}/lookup/edition.py",
        """
        from ansible.plugins.lookup import LookupBase
        from ansible_collections.acme.tools.plugins.plugin_utils.edition import EDITION
        from ansible_myelin._patching import register

        class LookupModule(LookupBase):
            def run(self, terms, variables=None, **kwargs):
                return [[EDITION, *(each.hits for each in register.installed if each.name == "collection_code")]]
        """,
    )
    show = {"debug": {"msg": "{{ lookup('acme.tools.edition') }}"}}
    edit = {"copy": {"content": "EDITION = 2", "dest": f"{project.folder}/{folder}/plugin_utils/edition.py"}}
    tasks = [show | {"name": "before"}, edit, show | {"name": "after"}]
    project.write("site.yml", json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
    run = project.playbook("site.yml", model="pool").expect(0)
    assert [messages(run, task) for task in ("before", "after")] == [
        {"h1": [1, 0], "h2": [1, 1]},
        {"h1": [2, 0], "h2": [2, 1]},
    ]


def test_a_collections_routing_is_parsed_once_and_again_when_its_text_changes(make_project):
    project = make_project(hosts=2, forks=1)
    folder = project.folder / "collections/ansible_collections/acme/tools"
    for name in ("old", "new"):
        project.write(
            f"{folder}/plugins/lookup/{name}.py",
            f"""
            from ansible.plugins.lookup import LookupBase
            from ansible_myelin._patching import register

            class LookupModule(LookupBase):
                def run(self, terms, variables=None, **kwargs):
                    return [["{name}", *(each.hits for each in register.installed if each.name == "collection_code")]]
            """,
        )
    routing = "plugin_routing: {lookup: {edition: {redirect: acme.tools.%s}}}"
    project.write(f"{folder}/meta/runtime.yml", routing % "old")
    show = {"debug": {"msg": "{{ lookup('acme.tools.edition') }}"}}
    edit = {"copy": {"content": routing % "new", "dest": f"{folder}/meta/runtime.yml"}}
    tasks = [show | {"name": "before"}, edit, show | {"name": "after"}]
    project.write("site.yml", json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
    run = project.playbook("site.yml", model="forking").expect(0)
    assert [messages(run, task) for task in ("before", "after")] == [
        {"h1": ["old", 0], "h2": ["old", 1]},
        {"h1": ["new", 0], "h2": ["new", 1]},
    ]


@pytest.mark.skipif(RELEASE < (2, 19), reason="an older Templar is a cycle of its own")
def test_a_jobs_variables_are_freed_without_the_garbage_collector(make_project):
    project = make_project(hosts=1, forks=1)
    project.write(
        "lookup_plugins/held.py",
        """
        import gc
        from ansible.plugins.lookup import LookupBase

        class LookupModule(LookupBase):
            def run(self, terms, variables=None, **kwargs):
                dicts = (each for each in gc.get_objects() if issubclass(type(each), dict))
                return [sum(dict.__contains__(each, "marker") for each in dicts)]
        """,
    )
    count = {"debug": {"msg": "{{ lookup('held') }}"}}
    others = [{"debug": {}, "when": "not marker"}, {"debug": {"var": "marker"}}] * 5
    tasks = [count, count | {"name": "before"}, *others, count | {"name": "after"}]
    project.write(
        "site.yml", json.dumps([{"hosts": "all", "gather_facts": False, "vars": {"marker": True}, "tasks": tasks}])
    )
    run = project.playbook("site.yml", model="pool", env={"MYELIN_TRUSTED_PLUGINS": "held"}).expect(0)
    assert not run.lanes()["fork"]
    assert messages(run, "before") == messages(run, "after")


@pytest.mark.skipif(RELEASE >= (2, 19), reason="stock cannot read it either")
def test_routing_that_is_too_deep_to_cache_is_still_read(make_project):
    project = make_project(hosts=1)
    folder = "collections/ansible_collections/acme/tools"
    routing = "plugin_routing: {lookup: {same: {redirect: ansible.builtin.list}}}"
    project.write(f"{folder}/meta/runtime.yml", f"{routing}\nextra: {'[' * 600}{']' * 600}")
    tasks = [{"name": "show", "debug": {"msg": "{{ lookup('acme.tools.same', 'word') }}"}}]
    project.write("site.yml", json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
    assert messages(project.playbook("site.yml", model="pool").expect(0), "show") == {"h1": "word"}
