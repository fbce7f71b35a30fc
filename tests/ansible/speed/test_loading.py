"""Building payloads, decrypting and editing the inventory, with stock Ansible as the oracle."""

from tests.ansible.speed.common import messages

MODULE = """
    #!/usr/bin/python
    from ansible.module_utils.basic import AnsibleModule
    from ansible.module_utils.first import value

    AnsibleModule({}).exit_json(msg=value())
"""


def test_a_payload_has_what_its_modules_imports_need(project, as_on_stock):
    for name in ("one", "two", "three", "four"):
        project.write(f"library/{name}.py", MODULE)
    # Or only the first run would warn that it had made it.
    (project.home / "remote").mkdir(parents=True, exist_ok=True)
    project.write("module_utils/second.py", "VALUE = 'second'")
    project.write("module_utils/third.py", "VALUE = 'third'")
    project.write(
        "module_utils/first.py",
        """
        try:
            from ansible.module_utils import absent
        except ImportError:
            pass

        def value():
            from ansible.module_utils.second import VALUE
            return VALUE
        """,
    )
    project.write(
        "site.yml",
        """
        - hosts: h1
          gather_facts: false
          tasks:
            - one:
            - {name: Again, two: }
            - replace: {path: "{{ playbook_dir }}/module_utils/first.py", regexp: second, replace: third}
            - {name: Edited, three: }
            - replace: {path: "{{ playbook_dir }}/module_utils/first.py", regexp: third, replace: second}
            # The edit has replaced the workers, and the last one reports the hits.
            - four:
        """,
    )
    stock, hits = as_on_stock(project)
    assert (messages(stock, "Again")["h1"], messages(stock, "Edited")["h1"]) == ("second", "third")
    assert hits["module_imports"]


def test_groups_after_edits_to_the_inventory(project, as_on_stock):
    project.write(
        "site.yml",
        """
        - hosts: h1
          gather_facts: false
          tasks:
            - {name: add_host, add_host: {name: "{{ item }}"}, loop: [new, other]}
            - {name: group_by, group_by: {key: "{{ item }}"}, loop: [a, b, other]}
            - {name: group_by, group_by: {key: c, parents: [d, a]}}
            - {name: add_host, add_host: {name: new, groups: [e, c]}}
            - name: Groups
              debug: {msg: "{{ [groups, hostvars.new.group_names, query('inventory_hostnames', 'all')] }}"}
        """,
    )
    stock, hits = as_on_stock(project)
    groups, names, _ = messages(stock, "Groups")["h1"]
    assert (groups["d"], names) == (["h1", "new"], ["a", "c", "d", "e"])
    assert "other" in groups["ungrouped"]
    assert hits["inventory_edits"]


def test_a_vault_value_is_decrypted_with_its_own_password_and_salt(project, as_on_stock):
    values = {}
    for name, password in (("first", "one"), ("second", "two"), ("third", "one")):
        project.write(password, password)
        values[name] = project.run("ansible-vault", "encrypt_string", "--vault-id", password, name).expect(0).stdout
    project.write("group_vars/all.yml", "".join(f"{name}: {value}\n" for name, value in values.items()))
    project.write(
        "site.yml",
        """
        - hosts: all
          gather_facts: false
          tasks:
            - {name: Once, debug: {msg: "{{ [first, second, third] | map('length') | list }}"}}
            # Ansible itself remembers a key within a process, and this replaces the workers.
            - meta: refresh_inventory
            - {name: Again, debug: {msg: "{{ [third, second, first] | map('first') | join }}"}}
        """,
    )
    stock, hits = as_on_stock(project, "--vault-id", "two", "--vault-id", "one")
    assert (messages(stock, "Once")["h2"], messages(stock, "Again")["h3"]) == ([5, 6, 5], "tsf")
    assert hits["vault"]
