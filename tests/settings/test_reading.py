import pytest

from ansible_myelin._settings import Settings, SettingsError

FORMS = [
    ("process_model", ["threading", "Threading", "THREADING", '"threading"', "threading ; light"], "threading"),
    ("required", ["true", "True", "YES", "1", "on", "'yes'", "yes # in CI"], True),
    ("summary", ["false", "No", "0", "OFF", ""], False),
    ("trusted_plugins", ["a,b.*", "a, b.*,", "a b.*", "a,\n  b.*", "['a', 'b.*']", '"a", "b.*"'], ("a", "b.*")),
    ("stall_notice", ["90", "90.0", "90s", "90 S", "1.5m", "90 seconds", "90sec", "1.5 min"], 90),
    ("stall_notice", ["0", "off", "never"], 0),
]


@pytest.mark.parametrize(("name", "forms", "value"), FORMS)
def test_values_as_people_type_them(read, name, forms, value):
    for form in forms:
        assert read(f"[myelin]\n{name} = {form}\n") == Settings(**{name: value}), form


@pytest.mark.parametrize(
    "text",
    [
        "[myelin]\r\nstall_notice = 5\r\n",
        "\ufeff[myelin]\nstall_notice=5",
        "[Myelin]\nSTALL_NOTICE: 5\n",
        "[ myelin ]\n  stall-notice\t= 5  \n",
        "[defaults]\nansible_managed = 100% {file}\n[myelin]\nstall_notice = 5\n",
    ],
)
def test_files_as_people_save_them(read, text):
    assert read(text) == Settings(stall_notice=5)


def test_the_environment_wins(read):
    settings = read("[myelin]\nsummary = no\nrequired = yes\n", MYELIN_SUMMARY="Yes", MYELIN_REQUIRED="")
    assert settings == Settings(summary=True)


def test_paths(read, tmp_path, monkeypatch):
    monkeypatch.chdir("/")
    settings = read("[myelin]\nreport = ~/My Runs/100%.json\ntrace = Out/t.json\n", HOME="/home/me")
    assert (settings.report, settings.trace) == ("/home/me/My Runs/100%.json", f"{tmp_path}/Out/t.json")
    assert read(MYELIN_TRACE="t.json").trace == "/t.json"


@pytest.mark.parametrize(
    ("text", "variables", "wrong", "right"),
    [
        ("[myelin]\nsumary = yes", {}, "sumary", "summary"),
        ("[mylein]\nsummary = yes", {}, "[mylein]", "[myelin]"),
        ("", {"MYELIN_PROCES_MODEL": "pool"}, "MYELIN_PROCES_MODEL", "MYELIN_PROCESS_MODEL"),
    ],
)
def test_a_misspelt_key_gets_the_nearest(read, text, variables, wrong, right):
    (warning,) = read(text, **variables).warnings
    assert wrong in warning
    assert warning.endswith(f"Did you mean {right}?")


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("process_model", "threads", "Use one of: pool, forking, threading. Did you mean threading?"),
        ("process_model", "x", "Use one of: pool, forking, threading."),
        ("required", "ture", "Did you mean true?"),
        ("stall_notice", "-1", "or 0 for never."),
        ("stall_notice", "1,5", "or 0 for never."),
        ("stall_notice", "5 ms", "or 0 for never."),
    ],
)
def test_a_bad_value_names_its_place_and_the_fix(read, tmp_path, name, value, advice):
    with pytest.raises(SettingsError) as raised:
        read(f"[myelin]\n{name} = {value}")
    assert f"{name} in {tmp_path}/ansible.cfg cannot be {value!r}" in str(raised.value)
    assert str(raised.value).endswith(advice)
