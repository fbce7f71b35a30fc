"""The files that generated playbooks use."""

import json
import textwrap

ALWAYS = {
    "group_vars/all/plain.yml": "{layered: 'group {{ number }}', shared: [0], table: {inner: {group: 1}}}",
    "host_vars/h2.yml": "{layered: host}",
    "vars/0.yml": "{included: 'even {{ number }}', table: {inner: {even: 1}}}",
    "vars/1.yml": "{included: odd, table: {inner: {odd: 1}}}",
    "templates/note.j2": "{{ layered }} {{ red | default('-') }}",
    # Ansible looks for plugins only in folders that were there at the start.
    "filter_plugins/empty": "",
    "test_plugins/empty": "",
    "lookup_plugins/calls.py": """
        from ansible.plugins.lookup import LookupBase

        calls = []


        class LookupModule(LookupBase):
            def run(self, terms, variables=None, **kwargs):
                return [calls.append(terms) or len(calls)]
        """,
}
OWN_FILTER = {
    "filter_plugins/counting.py": """
        calls = []


        class FilterModule:
            def filters(self):
                return {"calls": lambda value: calls.append(value) or len(calls)}
        """,
}

# "hush-inline" and "file_secret: hush-file", from `ansible-vault encrypt` with the password below.
_INLINE = """\
    $ANSIBLE_VAULT;1.1;AES256
    33613436616232326266633634636236393661353664353731393031656263303239376161373936
    3562303865333639336365396630613436386233323134350a643633386635656363383439316464
    65663633363230613830336462333666363931633064353362313463373261326264386466383662
    3537643238383334610a396164356231346533343737613931626362383463653231353565663266
    3438
"""
_FILE = """\
    $ANSIBLE_VAULT;1.1;AES256
    65613664316133623538303263353865343066663666313938393737653037386433373963306534
    3931393330633538613636623235353463623036663866380a333237663730303838393939396236
    35383163633735383863346436303564353436343332623263353932333738623366313830663361
    3462663362666332360a623433616466333234663835653136623034353761623234626434663932
    62656237616134663337366535616661363631303835353531643239363739646562
"""
_TAGGED = f"!vault {json.dumps(textwrap.dedent(_INLINE))}"
VAULTS = {
    "password": "open sesame",
    "vault.yml": textwrap.dedent(_FILE),
    "group_vars/all/inline.yml": f"{{inline_secret: {_TAGGED}, secrets: {{nested: [{_TAGGED}]}}}}",
    "host_vars/h3.yml": textwrap.dedent(_FILE),
    "templates/secret.j2": "{{ inline_secret }} {{ file_secret | default('-') }}",
}

# The source of each kind of plugin that a task can write, and a use of it.
PLUGINS = {
    "filter": (
        """
        class FilterModule:
            def filters(self):
                return {"NAME": lambda value: f"NAME of {value}"}
        """,
        "{{ number | NAME }}",
    ),
    "test": (
        """
        class TestModule:
            def tests(self):
                return {"NAME": lambda value: value == 2}
        """,
        "{{ number is NAME }}",
    ),
    "lookup": (
        """
        from ansible.plugins.lookup import LookupBase


        class LookupModule(LookupBase):
            def run(self, terms, variables=None, **kwargs):
                return [f"NAME of {term}" for term in terms]
        """,
        "{{ lookup('NAME', number) }}",
    ),
}


def written_by(hosts):
    """Each host has a file of its own that tasks write again."""
    return {f"written/h{number}.yml": "edition: first" for number in range(1, hosts + 1)}
