import json

import pytest

IS_MYELIN = "(0 | side == 'myelin')"


def fields(findings):
    return {(each["task"], each["item"], each["field"]): each for each in findings}


@pytest.mark.long
def test_the_same_with_noise_and_a_cache(project):
    project.write(
        "ansible.cfg", "[defaults]\ngathering = smart\nfact_caching = jsonfile\nfact_caching_connection = f\n"
    )
    project.tasks(
        'name: Roll, debug: {msg: "{{ 9999999999 | random }}"}',
        'name: Write, copy: {dest: "{{ scratch }}/file", content: text}',
        gather_facts=None,
        module_defaults={"setup": {"gather_subset": ["!all", "!min", "env"]}},
    )
    run = project.run("myelin", "compare", "site.yml", "-l", "h1").expect(0)
    assert "`check_mode: false` and lookups still act" in run.stderr.partition("Running")[0]
    for text in ("Gathering Facts (site.yml:1): all of it", "Roll (site.yml:2): msg", "The same: 3 results on 1 host"):
        assert text in run.stdout
    assert "Coverage: 1 of 1 play, 3 of 3 tasks and 1 of 1 host ran." in run.stdout
    assert list(project.scratch.iterdir()) == []


def test_planted_differences(project):
    project.write("ansible.cfg", "[defaults]\ncallbacks_enabled = myelin.core.accelerate\n")
    project.write(
        "callback_plugins/on.py",
        "from ansible_collections.myelin.core.plugins.plugin_utils.switch import CallbackModule",
    )
    project.tasks(
        """name: Diff, copy: {dest: "{{ scratch }}/f", content: "{{ 99999999 | random }}\\n{{ 0 | side }}\\e[2J"}""",
        f"""name: Item, debug: {{msg: "{{{{ item == 'b' and {IS_MYELIN} }}}}"}}, loop: [a, b]""",
        f"""name: Warn, debug: {{msg: "{{{{ query('fileglob', '/dev/null/a/*') if {IS_MYELIN} else [] }}}}"}}""",
        f'name: Status, debug: {{}}, failed_when: "number == 2 and {IS_MYELIN}"',
        "name: Later, debug: {}",
    )
    outcome = project.compare(expect=1)
    assert (outcome["format_version"], outcome["verdict"]) == (1, "different")
    found = fields(outcome["differences"])
    diff = found["Diff", None, "diff[0].after, line 2"]
    assert (diff["file"], diff["line"], diff["hosts"]) == ("site.yml", 2, ["h1", "h2"])
    assert (diff["stock"], diff["myelin"]) == (r'"stock\u001b[2J"', r'"myelin\u001b[2J"')
    assert ("Diff", None, "diff[0].after, line 1") in fields(outcome["not_compared"])
    assert [key for key in found if key[0] == "Item"] == [("Item", 2, "msg")]
    assert [found["Status", None, "status"][key] for key in ("hosts", "stock", "myelin")] == [["h2"], "ok", "failed"]
    assert found["Later", None, None]["myelin"] == "(absent)"
    assert "/dev/null/a" in found["Warnings and errors", None, None]["myelin"]
    assert found["The recap", None, "failures"]["hosts"] == ["h2"]
    assert [found["The exit code", None, None][side] for side in ("stock", "myelin")] == ["0", "2"]
    assert list(outcome["runs"]) == ["stock", "myelin", "control"]


@pytest.mark.long
def test_a_real_difference_goes_with_the_setting_that_is_suggested(project):
    project.write(
        "lookup_plugins/tally.py",
        """
        from ansible.plugins.lookup import LookupBase
        calls = []
        class LookupModule(LookupBase):
            def run(self, terms, variables=None):
                calls.append(1)
                return [len(calls)]
        """,
    )
    project.tasks(*["""name: Count, debug: {msg: "{{ lookup('tally') }}"}"""] * 4)
    env = {"MYELIN_TRUSTED_PLUGINS": "tally"}
    run = project.run("myelin", "compare", "site.yml", env=env).expect(1)
    assert "Count (site.yml:5)" in run.stdout and "MYELIN_PROCESS_MODEL=forking" in run.stdout
    project.compare(expect=0, env=env | {"MYELIN_PROCESS_MODEL": "forking"})


@pytest.mark.long
def test_applying_with_a_reset(project):
    project.tasks('raw: "mkdir {{ scratch }}/{{ number }}"')
    outcome = project.compare("--apply", "--reset", f"echo reset; rmdir {project.scratch}/*", expect=0)
    assert {name: run["results"] for name, run in outcome["runs"].items()} == {
        "stock": {"changed": 2},
        "myelin": {"changed": 2},
    }
    assert (outcome["check_mode"], outcome["jobs"]["persistent"]) == (False, 2)


@pytest.mark.long
@pytest.mark.parametrize(
    "how",
    [{}, {"mitogen": True}, {"env": {"MYELIN_PROCESS_MODEL": "threading", "ANSIBLE_STRATEGY": "free"}}],
    ids=["ssh", "mitogen", "threads"],
)
def test_over_ssh_with_facts(make_project, sshd, how):
    project = make_project(hosts=3, sshd=sshd)
    project.write("motd.j2", "{{ ansible_facts.hostname }}\n{{ ansible_facts.date_time.iso8601_micro }}\n")
    project.write(
        "site.yml",
        """
        - hosts: all
          tasks:
            - {template: {src: motd.j2, dest: "{{ scratch }}/motd"}, notify: restart}
            - {command: id, check_mode: false, no_log: true}
            - {stat: {path: "{{ item }}"}, loop: [/etc/passwd, /nowhere]}
            - {command: /nowhere, check_mode: false, ignore_errors: true}
            - {debug: {var: undefined.name.at.all}, ignore_errors: true}
          handlers:
            - {name: restart, ping: {}}
        """,
    )
    outcome = json.loads(project.run("myelin", "compare", "--json", "site.yml", **how).expect(0).stdout)
    assert sum(outcome["runs"]["myelin"]["results"].values()) == sum(outcome["jobs"].values()) == 21
    assert outcome["jobs"]["fork"] == 0
