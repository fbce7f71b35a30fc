import re

import pytest

from tests.differential.generator import DEFAULT_SEEDS, Generator

# Each pattern matches a use in the settings or the tasks, and not a file that is only there.
FEATURES = {
    "an inline vault": r"var: inline_secret",
    "an inline vault in a template": r"lookup\('+template'+, '+secret.j2",
    "a vault as include_vars": r"include_vars: vault.yml",
    "a vault as vars_files": r"- vault.yml",
    "jinja2_native": r"ANSIBLE_JINJA2_NATIVE=true",
    "merged hashes": r"ANSIBLE_HASH_BEHAVIOUR=merge",
    "the jsonfile cache": r"cache=jsonfile",
    "roles of a play": r"roles:\s+- role: ",
    "a role's dependency": r"dependencies:",
    "a public role": r"public: true",
    "a file of variables that shadows others": r"- vars/layer_",
    "an argument spec": r"argument_specs:",
    "a reserved name in vars": r"vars:\s+(port|serial|tags|timeout|lipsum): reserved",
    "a reserved name as a fact": r"set_fact:\s+(port|serial|tags|timeout|lipsum): reserved",
    "a nested variable shadowed by a fact": r"set_fact:\s+nested\d",
    "a nested variable shadowed by a loop": r"loop_var: nested\d",
    "an impure variable among pure ones": r"nested\d: [^\n]*lookup\(",
    "a loop side by side": r"raw: echo {{ item }}[^\n]*\n(?: +[^\n]*\n){4,12}? +myelin_loop_forks",
    "a file written and read": r"(?s)mv [^\n]* written/.*name: reread",
    **{
        f"a {kind} written and used": rf"(?s)mv [^\n]* {kind}_plugins/(late_\d+).py.*name: written.*\1"
        for kind in ("filter", "test", "lookup")
    },
}


@pytest.fixture(scope="module")
def descriptions():
    def describe(case):
        settings = [f"{name}={value}" for name, value in {**case.env, "cache": case.cache}.items()]
        return "\n".join([*settings, *case.files.values()])

    return [describe(Generator(seed)) for seed in DEFAULT_SEEDS]


@pytest.mark.long
def test_each_feature_is_in_several_of_the_default_seeds_but_not_all(descriptions):
    counts = {name: sum(bool(re.search(use, text)) for text in descriptions) for name, use in FEATURES.items()}
    assert not {name: count for name, count in counts.items() if not 3 <= count < len(descriptions)}


def test_a_seed_always_gives_the_same_playbook():
    assert Generator(1).files == Generator(1).files != Generator(2).files
