"""Generated playbooks under those of Ansible's settings that change how it makes variables, renders or reports."""

import pytest

from tests.differential.generator import Generator
from tests.differential.harness import compare
from tests.differential.lanes import count_problems
from tests.support.selection import chosen_seeds

# A release ignores those that it does not have.
SETTINGS = {
    "variables": {"PRIVATE_ROLE_VARS": True, "RUN_VARS_PLUGINS": "start", "PLAYBOOK_VARS_ROOT": "all"},
    "facts": {"INJECT_FACT_VARS": False, "GATHERING": "smart", "PLAYBOOK_VARS_ROOT": "bottom"},
    "precedence": {"PRECEDENCE": "groups_plugins_play,groups_inventory,all_plugins_play,all_inventory"},
    "lenient": {"ERROR_ON_UNDEFINED_VARS": False, "ALLOW_BROKEN_CONDITIONALS": True, "STRING_TYPE_FILTERS": "upper"},
    "strict": {"ALLOW_EMBEDDED_TEMPLATES": False, "ALLOW_BROKEN_CONDITIONALS": False, "NULL_REPRESENTATION": "null"},
    "extensions": {"JINJA2_EXTENSIONS": "jinja2.ext.do,jinja2.ext.loopcontrols"},
    "quiet": {"NO_LOG": True, "DEPRECATION_WARNINGS": False, "ACTION_WARNINGS": False, "SYSTEM_WARNINGS": False},
    "loud": {"DISPLAY_ARGS_TO_STDOUT": True, "INJECT_INVOCATION": True, "SHOW_CUSTOM_STATS": True},
    "processes": {"WORKER_SESSION_ISOLATION": False, "OLD_PLUGIN_CACHE_CLEAR": True, "TASK_TIMEOUT": 300},
}


@pytest.mark.long
@pytest.mark.parametrize("seed", chosen_seeds() or range(2))
@pytest.mark.parametrize("name", SETTINGS)
def test_settings(make_project, name, seed):
    case = Generator(seed)
    project = make_project(hosts=case.hosts, forks=case.forks)
    for path, text in case.files.items():
        project.write(path, text)
    env = case.env | {f"ANSIBLE_{setting}": value for setting, value in SETTINGS[name].items()}
    how = {"mitogen": case.mitogen, "env": env, "exit_codes": (0, 2), "lanes": count_problems}
    for model, run in compare(project, "site.yml", *case.arguments, **how).myelin.items():
        assert model == "forking" or run.lanes()["fork"] < len(run.jobs)
