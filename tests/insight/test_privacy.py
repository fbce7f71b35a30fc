import re
import textwrap

SITE = """
- hosts: all
  gather_facts: false
  vars_files: [vault.yml]
  vars:
    variable: SECRET-variable
    # Each costs enough to be listed.
    slow: "SECRET-text {{ lookup('pipe', 'sleep 0.05; echo SECRET-output') }}"
    nested: {SECRET-key: "SECRET-text {{ lookup('pipe', 'sleep 0.05') }}"}
  tasks:
    - {name: "named {{ variable }} {{ vaulted }}", command: sleep 1}
    - {command: echo SECRET-argument, register: result}
    - {action: shell echo SECRET-action}
    - {name: "hidden {{ result.stdout }}", shell: "sleep 1 # {{ vaulted }}", no_log: true}
    - {name: "item {{ item | default(vaulted) }}", debug: {}, loop: [SECRET-item]}
    - {name: failing, fail: {msg: "{{ vaulted }}"}, ignore_errors: true}
    - {name: "include {{ vaulted }}", include_tasks: more.yml}
    - debug: {msg: "SECRET-inline {{ slow }} {{ nested['SECRET-key'] }} {{ lookup('pipe', 'sleep 0.05') }}"}
    - {debug: {msg: "{{ lookup('template', vaulted + '.j2') }}"}, no_log: true}
    - {name: notifying, debug: {}, changed_when: true, notify: topic}
  handlers:
    - {name: "handler {{ vaulted }}", listen: topic, debug: {}}
"""


def assert_private(run):
    summary = run.stdout[run.stdout.index("PLAY RECAP") :]
    notices = "\n".join(re.findall(r"^  h\d: .* s\)$", run.stderr, re.M))
    assert "Jobs by lane" in summary
    for text in (summary, notices, (run.folder / "report.json").read_text(), (run.folder / "trace.json").read_text()):
        assert "SECRET" not in text
    return notices


def test_no_value_is_shown(make_project):
    project = make_project(hosts=1)
    project.env |= {
        "ANSIBLE_VAULT_PASSWORD_FILE": project.write("password", "open sesame"),
        "MYELIN_SUMMARY": True,
        "MYELIN_STALL_NOTICE": 0.2,
    }
    encrypted = project.run("ansible-vault", "encrypt_string", "SECRET-vault").expect(0).stdout
    project.write("vault.yml", f"vaulted: {encrypted}")
    project.write(
        "more.yml",
        '- {name: "included {{ vaulted }}", debug: {}}\n- debug: {}\n' + textwrap.indent(f"name: {encrypted}", "  "),
    )
    project.write("templates/SECRET-vault.j2", "{{ lookup('pipe', 'sleep 0.05') }}")
    project.write("site.yml", SITE)
    run = project.playbook("site.yml", model="pool").expect(0)

    assert "TASK [named SECRET-variable " in run.stdout
    assert len(run.jobs) == 13
    assert "slow" in {each["name"] for each in run.report["variables"]}
    assert ("site.yml", 17) in {(each["file"], each["line"]) for each in run.report["templates"]}
    assert "h1: named {{ variable }} {{ vaulted }}" in assert_private(run)
