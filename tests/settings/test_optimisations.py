import pytest

from ansible_myelin._settings import Settings, SettingsError

KNOWN = ("fields", "plugin_lookup", "templates")

FORMS = {
    "fields plugin_lookup templates": ["", "all", "ALL", "'all'", "true", "none, all", "-templates, all", "-tempaltes"],
    "": ["none", "None", "off", "-all", "all, none", "templates, -templates", "fields none"],
    "fields plugin_lookup": [
        "all, -templates",
        "-templates",
        "All,-Templates,",
        "all -templates",
        "all - templates",
        "all-templates",
        "all;-templates",
        "all,\n  -templates",
        "['all', '-templates']",
        '"all", "-templates"',
        "-fields, -templates, fields",
    ],
    "fields templates": ["templates, fields", "none, fields, templates", "none +fields+templates", "-plugin-lookup"],
    "plugin_lookup": [
        "plugin-lookup",
        "PLUGIN_LOOKUP",
        "+plugin_lookup",
        "-fields -templates",
        "fields, none, plugin_lookup",
    ],
}


@pytest.mark.parametrize("wanted", FORMS)
def test_lists_as_people_type_them(read, wanted):
    for form in FORMS[wanted]:
        chosen = read(f"[myelin]\noptimisations = {form}\n").optimisations
        assert [name for name in KNOWN if chosen.includes(name)] == wanted.split(), form
        assert len(chosen.warnings(KNOWN)) == form.count("tempaltes"), form


def test_all_is_the_default(read):
    assert all(map(Settings().optimisations.includes, KNOWN))
    assert read("[myelin]\noptimisations = none", MYELIN_OPTIMISATIONS="all") == Settings()


def test_each_unknown_name_warns_once_with_the_nearest(read):
    chosen = read(MYELIN_OPTIMISATIONS="-template, al, all, -fields, zzz, template").optimisations
    assert [warning.split(" See: ")[0] for warning in chosen.warnings(iter(KNOWN))] == [
        "Myelin has no optimisation 'template'. Did you mean templates?",
        "Myelin has no optimisation 'al'. Did you mean all?",
        "Myelin has no optimisation 'zzz'.",
    ]


@pytest.mark.parametrize("text", ["-", "all, -", "none +"])
def test_a_sign_needs_a_name(read, text):
    with pytest.raises(SettingsError, match=r"MYELIN_OPTIMISATIONS cannot be .* such as: all, -templates"):
        read(MYELIN_OPTIMISATIONS=text)
