"""`myelin doctor PLAYBOOK`, held to what a real run then does."""

import json
import re
from pathlib import Path

import pytest

ON = "[defaults]\ninventory = hosts\ncallbacks_enabled = myelin.core.accelerate\n"
PLAIN = "- {hosts: all, gather_facts: false, tasks: [debug: {}]}"
FILTERS = """
    calls = []

    def count(value):
        calls.append(value)
        return value

    class FilterModule:
        def filters(self):
            return {name: lambda value: count(value) for name in ("in_default", "in_template", "in_map", "unused")}
"""
LOOKUP = """
    from ansible.plugins.lookup import LookupBase
    calls = []

    class LookupModule(LookupBase):
        def run(self, terms, variables=None, **options):
            calls.append(open("ran", "w").close())
            return terms
"""
ACTION = """
    from ansible.plugins.action import ActionBase
    calls = []

    class ActionModule(ActionBase):
        def run(self, tmp=None, task_vars=None):
            calls.append(open("ran", "w").close())
            return {}
"""
COLLECTION = "collections/ansible_collections/acme/tools"
PROJECT = {
    "site.yml": "- ansible.builtin.import_playbook: web.yml\n",
    "web.yml": """
        - hosts: all
          gather_facts: false
          vars: {step: deploy}
          roles: [{role: web}]
          tasks:
            # - debug: {msg: "{{ 1 | unused }}"}
            - block:
                - include_tasks: file=more.yml
            - include_role: {name: "{{ 'acme.tools.idle' }}"}
    """,
    "more.yml": "- {debug: {}, with_mine: [1]}\n- include_role: {name: acme.tools.greeting}\n",
    "roles/web/meta/main.yml": "dependencies: [base]\n",
    "roles/web/tasks/main.yml": '- include_tasks: "{{ step }}.yml"\n',
    "roles/web/tasks/deploy.yml": "- debug: {var: port}\n- debug: {msg: \"{{ lookup('template', 'a.j2') }}\"}\n",
    "roles/web/defaults/main.yml": '# The port.\n\nport: "{{ 80 | in_default }}"\n',
    "roles/web/templates/a.j2": "# {{ number | default(1) | in_template }}\n",
    "roles/base/tasks/main.yml": "- debug: {msg: \"{{ [port] | map('in_map') | list }}\"}\n",
    "roles/base/meta/main.yml": "dependencies:\n",
    "roles/base/filter_plugins/own.py": FILTERS,
    "lookup_plugins/mine.py": LOOKUP,
    "lookup_plugins/idle.py": LOOKUP,
    f"{COLLECTION}/roles/greeting/tasks/main.yml": "- greet:\n",
    f"{COLLECTION}/roles/idle/tasks/main.yml": "[]",
    f"{COLLECTION}/plugins/action/greet.py": ACTION,
}
PATCHING = """
    import functools
    from ansible.plugins.callback import CallbackBase
    from %s import %s as Target

    print("imported")
    original = Target.%s
    Target.%s = functools.wraps(original)(lambda *args, **kwargs: original(*args, **kwargs))

    class CallbackModule(CallbackBase):
        CALLBACK_VERSION = 2.0
        CALLBACK_TYPE = "aggregate"
"""
OWN_WORKERS = """
    from ansible.executor.process.worker import WorkerProcess
    from ansible.plugins.strategy import linear

    class StrategyModule(linear.StrategyModule):
        pass
"""
CONNECTION = """
    from ansible.plugins.connection import local

    DOCUMENTATION = local.DOCUMENTATION

    class Connection(local.Connection):
        pass
"""
VARS = """
    from ansible.plugins.vars import BaseVarsPlugin
    calls = []

    class VarsModule(BaseVarsPlugin):
        def get_vars(self, loader, path, entities):
            calls.append(1)
            return {}
"""


@pytest.fixture
def folder(folder):
    folder.write("ansible.cfg", ON)
    folder.write("site.yml", PLAIN)
    return folder


def doctor(folder, *arguments, **options):
    """The findings by check."""
    result = folder.run("myelin", "doctor", "--json", *(arguments or ["site.yml"]), **options)
    document, checks = json.loads(result.stdout), {}
    assert result.returncode == (0 if document["can_run"] else 1)
    for check in document["checks"]:
        assert check["fix"] or check["status"] == "ok"
        checks.setdefault(check["check"], []).append(check)
    return checks


def really_run(folder, **env):
    """Its report, and its output."""
    result = folder.run("ansible-playbook", "site.yml", env={"MYELIN_REPORT": "report.json", **env})
    assert result.returncode == 0, result.stdout + result.stderr
    path = folder.path / "report.json"
    return json.loads(path.read_text()) if path.exists() else None, result.stdout + result.stderr


def apply(folder, *findings):
    sections = {}
    for each in findings:
        section, line = re.search(r"under (\[\w+\]) .*, set: (.*)", each["fix"]).groups()
        sections[section] = sections.get(section, "") + line + "\n"
    text = ON + sections.pop("[defaults]", "")
    folder.write("ansible.cfg", text + "".join(f"{section}\n{lines}" for section, lines in sections.items()))


def test_it_names_the_plugins_that_a_run_does_and_runs_nothing(folder):
    for name, text in PROJECT.items():
        folder.write(name, text)
    folder.write("ran.sh", "#!/bin/sh\ntouch ran\n").chmod(0o755)
    trace = folder.write("trace.json", "of the last run")
    env = {"ANSIBLE_VAULT_PASSWORD_FILE": "ran.sh", "MYELIN_TRACE": "trace.json"}
    checks = doctor(folder, "site.yml", "-i", "ran.sh", env=env)
    assert ((folder.path / "ran").exists(), "task" in checks, trace.read_text()) == (False, False, "of the last run")
    assert checks["playbook"][0]["message"].splitlines() == [
        "read 1 play and 3 roles, in 12 files; left out:",
        "  what web.yml:10 names with a template",
    ]
    (plugins,) = checks["plugins"]
    assert sorted(line.strip() for line in plugins["message"].splitlines()[1:]) == [
        f"action acme.tools.greet ({COLLECTION}/roles/greeting/tasks/main.yml:1)",
        "filter file own (imported for any filter)",
        "filter in_default (roles/web/defaults/main.yml:3)",
        "filter in_map (roles/base/tasks/main.yml:1)",
        "filter in_template (roles/web/templates/a.j2:1)",
        "lookup mine (more.yml:1)",
    ]
    named = {line.partition(" (")[0].split()[-1] for line in plugins["message"].splitlines()[1:]}
    assert (plugins["status"], set(really_run(folder)[0]["unvetted_plugins"])) == ("warning", named)


def test_files_are_found_where_ansible_finds_them(folder):
    folder.write(
        "site.yml", '- {hosts: all, gather_facts: false, roles: ["{{ which }}"], vars_files: [[no.yml, v.yml]]}'
    )
    folder.write("v.yml", "{}")
    folder.write("roles/web/tasks/main.yml", "- import_tasks: tasks/a.yml\n- include_tasks: sub/b.yml\n")
    folder.write("roles/web/tasks/a.yml", "- debug: {}")
    folder.write("roles/web/tasks/sub/b.yml", "- include_tasks: c.yml")
    folder.write("roles/web/tasks/sub/c.yml", "- {include_tasks: b.yml, when: false}")
    folder.write("roles/web/tasks/unused.yml", "- import_tasks: nowhere.yml")
    assert folder.run("ansible-playbook", "site.yml", "-e", "which=web").returncode == 0
    assert (
        doctor(folder, "site.yml", "-e", "which=web")["playbook"][0]["message"] == "read 1 play and 1 role, in 7 files"
    )


@pytest.mark.parametrize(
    ("value", "cause", "kept"),
    [
        ("timer, myelin.core.accelerate  # a, b", "A comment", "timer,"),
        ("timer myelin.core.accelerate", "commas", "timer,"),
    ],
)
def test_a_switch_that_ansible_reads_as_another_name(folder, value, cause, kept):
    folder.write("ansible.cfg", f"[defaults]\ncallbacks_enabled = {value}\n")
    (switch,) = doctor(folder)["switch"]
    assert cause in switch["message"]
    assert switch["fix"].endswith(f"set: callbacks_enabled = {kept}myelin.core.accelerate")


@pytest.mark.long
def test_a_connection_plugin_costs_its_jobs_until_it_is_trusted(folder):
    folder.write("connection_plugins/own.py", CONNECTION)
    folder.write("hosts", "h1 ansible_connection=own\n")
    (plugins,) = doctor(folder)["plugins"]
    assert re.fullmatch(r"a job is forked if.*\n  connection own \(hosts:1\)", plugins["message"])
    assert really_run(folder)[0]["unvetted_plugins"] == {"own": 1}
    apply(folder, plugins)
    assert really_run(folder)[0]["fallbacks"] == {}


@pytest.mark.long
def test_a_file_of_unused_filters_costs_jobs_until_it_is_trusted(folder):
    folder.write("filter_plugins/own.py", FILTERS)
    folder.playbook('debug: {msg: "{{ 1 | string }}"}')
    (plugins,) = doctor(folder)["plugins"]
    assert plugins["message"].endswith("filter file own (imported for any filter)")
    apply(folder, plugins)
    assert really_run(folder)[0]["fallbacks"] == {}


def test_a_vars_plugin_costs_every_job(folder):
    folder.write("vars_plugins/supply.py", VARS)
    (plugins,) = doctor(folder)["plugins"]
    assert re.fullmatch(r"every job is forked.*\n  vars supply", plugins["message"])
    assert really_run(folder)[0]["fallbacks"] == {"unvetted_plugin": 1}


@pytest.mark.parametrize(
    ("module", "kind", "method", "status"),
    [
        ("ansible.executor.process.worker", "WorkerProcess", "start", "error"),
        ("ansible.executor.process.worker", "WorkerProcess", "run", "warning"),
        ("ansible.executor.task_executor", "TaskExecutor", "run", "warning"),
    ],
)
def test_a_callback_that_patches_ansible(folder, module, kind, method, status):
    folder.write("callback_plugins/tracer.py", PATCHING % (module, kind, method, method))
    (found,) = doctor(folder)["other tools"]
    assert (found["status"], "tracer" in found["message"]) == (status, True)
    report, output = really_run(folder)
    assert "Myelin is off" in output if status == "error" else report["fallbacks"] == {"wrapped_worker": 1}
    if "trusted_plugins" in found["fix"]:
        apply(folder, found)
        assert really_run(folder)[0]["jobs"]["persistent"] == 1


def test_strategies(folder):
    folder.write("strategy_plugins/own.py", OWN_WORKERS)
    folder.write("site.yml", "".join(f"- {{hosts: all, strategy: {name}}}\n" for name in ("free", "own", "nonesuch")))
    own, missing = doctor(folder)["strategies"]
    assert own["message"].startswith("Myelin stands down under the strategy own (site.yml:2)")
    assert missing["message"] == "the strategy nonesuch (site.yml:3) is not found"


@pytest.mark.long
def test_the_lines_for_slow_settings_cure_them(folder):
    slow = "keep_remote_files = true\n[myelin]\nprocess_model = forking\noptimisations = none\n"
    folder.write("ansible.cfg", f"{ON}{slow}[ssh_connection]\nssh_args = -C\n")
    found = doctor(folder)["speed"]
    names = [re.search(r"set: (\w+)", each["fix"])[1] for each in found]
    assert names == ["process_model", "optimisations", "keep_remote_files", "transport", "pipelining", "ssh_args"]
    apply(folder, *found[:3], *found[4:])
    assert doctor(folder)["speed"] == [found[3]]
    apply(folder, *found)
    checks = doctor(folder)
    assert {checks[name][0]["status"] for name in ("speed", "plugins", "strategies", "other tools")} == {"ok"}


def test_what_it_cannot_read_is_listed_without_its_text(folder):
    folder.write("site.yml", "- {hosts: all, tasks: [include_tasks: bad.yml, broken: {}], vars_files: [v.yml]}")
    folder.write("bad.yml", "- debug: {}\n- SECRET: ]\n")
    folder.write("v.yml", "$ANSIBLE_VAULT;1.1;AES256\n00\n")
    folder.write("group_vars/all\x1b.yml", "$ANSIBLE_VAULT;1.1;AES256\n00\n")
    folder.write("action_plugins/broken.py", "import nonesuch")
    filters = folder.write("filter_plugins/broken.py", "import nonesuch")
    (found,) = doctor(folder)["playbook"]
    assert [line.strip() for line in found["message"].splitlines()[1:]] == [
        r"group_vars/all\x1b.yml is encrypted",
        "v.yml is encrypted",
        "what site.yml:1 includes: bad.yml:2 is not valid YAML",
        "the action plugin broken, which raises ModuleNotFoundError as it is loaded",
        f"{filters} cannot be imported",
    ]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("none.yml", "does not exist"),
        ("tasks.yml", "tasks.yml:1: 'debug' is not a valid"),
        ("role.yml", "role 'absent' was not found"),
    ],
)
def test_what_is_no_playbook(folder, name, cause):
    folder.write("tasks.yml", "- debug: {}")
    folder.write("role.yml", "- {hosts: all, roles: [absent]}")
    (found,) = doctor(folder, name)["playbook"]
    assert (found["status"], cause in found["message"]) == ("error", True)


@pytest.mark.long
def test_an_overridden_switch_is_named_and_the_fix_works(folder):
    env = {"ANSIBLE_CALLBACKS_ENABLED": "junit", "JUNIT_OUTPUT_DIR": str(folder.path)}
    (switch,) = doctor(folder, env=env)["switch"]
    assert switch["message"].startswith(f"overridden: {folder.path}/ansible.cfg has the switch, but the variable")
    assert really_run(folder, **env)[0] is None
    path, line = re.fullmatch(r"in (.*), write: (.*)", switch["fix"]).groups()
    folder.write(Path(path), line)
    assert really_run(folder, **env)[0]["jobs"]["persistent"] == 1
    assert doctor(folder, env=env)["switch"][0]["message"] == f"on, in {path}"
    assert doctor(folder, env={"MYELIN_ENABLED": "no"})["switch"][0]["fix"] == "unset MYELIN_ENABLED"
