"""A setting and the agent's options take the same times, among them every form that either took in 0.1.0."""

import itertools

import pytest

from ansible_myelin._cli.agent import options
from ansible_myelin._settings import SettingsError

NUMBERS = {"0": 0, "90": 90, "007": 7, "1.5": 1.5, "2.": 2, ".5": 0.5, "\N{FULLWIDTH DIGIT THREE}": 3}
UNITS = {
    1: ["", "s", "sec", "secs", "second", "seconds"],
    60: ["m", "min", "mins", "minute", "minutes"],
    3600: ["h", "hour", "hours"],
    86400: ["d", "day", "days"],
}


def splay(text):
    return options.parse([f"--splay={text}", "--", "site.yml"]).splay


@pytest.mark.parametrize("factor", UNITS)
def test_numbers_and_units(read, factor):
    for number, gap, unit, case in itertools.product(NUMBERS, ["", " \t"], UNITS[factor], [str.lower, str.upper]):
        text = f" {number}{gap}{case(unit)} "
        assert read(MYELIN_STALL_NOTICE=text).stall_notice == splay(text) == NUMBERS[number] * factor, text


@pytest.mark.parametrize("word", ["never", "Never", "false", "no", "OFF", "n", "f"])
def test_words_for_zero(read, word):
    assert read(MYELIN_STALL_NOTICE=word).stall_notice == splay(word) == 0


@pytest.mark.parametrize("text", ["-1", "1,5", "5 ms", "1e3", "inf", "nan", ".", "m", "1h30m", "yes", "9" * 400])
def test_what_is_no_time(read, capsys, text):
    with pytest.raises(SettingsError, match="Use a number of seconds"):
        read(MYELIN_STALL_NOTICE=text)
    with pytest.raises(SystemExit):
        splay(text)
    assert "is not a time" in capsys.readouterr().err


def test_only_the_agent_has_a_longest_time(read, capsys):
    assert read(MYELIN_STALL_NOTICE="100000h").stall_notice == 100000 * 3600
    assert splay("3650d") == 3650 * 86400
    with pytest.raises(SystemExit):
        splay("3651d")
    assert "too long" in capsys.readouterr().err
