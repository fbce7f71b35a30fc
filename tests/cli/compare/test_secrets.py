import json
import os
import stat
from pathlib import Path

import pytest

from tests.support.project import BIN

SECRET = "sesame4711"


def encrypt(project):
    project.write("password", "letmein")
    project.write("group_vars/all.yml", f"word: {SECRET}")
    project.run("ansible-vault", "encrypt", "--vault-password-file", "password", "group_vars/all.yml").expect(0)


def unnamed_files(pid):
    links = Path(f"/proc/{pid}/fd").iterdir()
    return [link for link in links if os.readlink(link).endswith("(deleted)")]


def test_vault_values_are_compared_but_neither_shown_nor_stored(project):
    encrypt(project)
    project.tasks(
        """name: "Use {{ word }}", debug: {msg: "{{ {word: word ~ 0 | side, 'plain': word | b64encode} }}"}""",
        """copy: {dest: "{{ scratch }}/f", content: "{{ word }}{{ query('fileglob', '/dev/null/%s/*' % word) }}"}""",
    )
    # The reset holds the command still, between two runs.
    command = 'exec "$0" compare --json site.yml -l h1 --vault-password-file <(cat password) --reset "$1"'
    reset = "until test -e go; do sleep 0.05; done"
    running = project.start("/bin/bash", "-c", command, BIN / "myelin", reset, env={"ANSIBLE_LOG_PATH": "log"})
    running.wait_for("Resetting")
    recording = max(unnamed_files(running.pid), key=os.path.getsize)
    stored, mode = recording.read_text(), stat.S_IMODE(recording.stat().st_mode)
    project.write("go", "")
    run = running.wait().expect(1)

    assert "result.msg" in stored and mode == 0o600
    everything = stored + run.output + "".join(path.read_text() for path in project.folder.glob("log*"))
    assert SECRET not in everything and "c2VzYW1l" not in everything
    (found,) = json.loads(run.stdout)["differences"]
    assert (found["task"], found["stock"], found["myelin"]) == ("Use {{ word }}", None, None)
    assert found["field"].startswith("msg.<key ")


def test_no_log_results_are_compared_field_by_field(project):
    project.tasks(
        f'name: Hide, command: "echo {SECRET} {{{{ 0 | side }}}}", check_mode: false, no_log: true, register: out',
        'name: "{{ out.cmd[1] }}", set_fact: {copy: "{{ out.stdout }}", keyed: "{{ {out.cmd[1]: out.stdout} }}"}',
    )
    run = project.run("myelin", "compare", "site.yml", "-l", "h1").expect(1)
    assert SECRET not in run.output
    for text in ("Hide (site.yml:2)\n", "h1: stdout\n", "h1: ansible_facts.copy\n", "(site.yml:2): delta, end, start"):
        assert text in run.stdout


@pytest.mark.long
def test_each_password_is_asked_for_once(project):
    encrypt(project)
    project.tasks(
        "pause: {prompt: Token, echo: false}, register: token",
        f"""assert: {{that: ["word == '{SECRET}'", "pin == 'pin-1234'", "token.user_input == 'token-5678'"]}}""",
        """assert: {that: "colour == 'green'"}""",
        vars_prompt=[{"name": "pin", "prompt": "PIN"}, {"name": "colour", "prompt": "Colour", "private": False}],
    )
    dialogue = [
        ("BECOME password", "unused\r"),
        ("Vault password", "letmein\r"),
        ("PIN", "pin-1234\r"),
        ("Colour", "green\r"),
        ("Token", "token-5678\r"),
    ]
    run = project.converse(dialogue, "myelin", "compare", "-K", "--ask-vault-pass", "-l", "h1", "site.yml").expect(0)
    assert "The same: 3 results on 1 host (3 ok)" in run.stdout
    assert [run.stdout.count(prompt) for prompt, _ in dialogue] == [1] * 5
    assert not any(word in run.stdout for word in ("letmein", "pin-1234", "token-5678"))
