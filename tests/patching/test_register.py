"""Installing and undoing, on a module that stands for upstream."""

import functools
import sys
import types

import pytest

from ansible_myelin._patching import Event, Need, PatchSet, Process, Releases, around, listens_to, register, replaces

CHANGED = Event()


@pytest.fixture(autouse=True)
def upstream(monkeypatch):
    module = types.ModuleType("sample")
    exec("LIMIT = 1\nclass Base:\n    def greet(self, name): return name\nclass Child(Base): pass", vars(module))
    monkeypatch.setitem(sys.modules, "sample", module)
    yield module
    for patch_set in list(register.installed):
        patch_set.undo()


class Sample(PatchSet):
    name, need, processes = "sample", Need.SPEED, Process.CONTROLLER
    heard = 0

    @around("sample:Child.greet(name)", "To be heard")
    def shout(self, greet, child, name):
        return greet(child, name).upper()

    @replaces("sample:LIMIT", "To have room")
    def double(self, limit):
        return limit * 2

    @replaces("sample:LIMIT", "For a release that is not here", Releases(last=(2, 9)))
    def ancient(self, limit):
        return None

    @listens_to(CHANGED)
    def hear(self):
        self.heard += 1


class Failing(PatchSet):
    name, need, processes = "failing", Need.SPEED, Process.CONTROLLER

    @replaces("sample:Base.greet", "It comes first")
    def silence(self, greet):
        return lambda *_: ""

    @around("sample:Base.gone", "It is not there")
    def never(self, original):
        return original()


def state_of(upstream):
    return upstream.Child().greet("hi"), upstream.LIMIT, "greet" in vars(upstream.Child), len(CHANGED)


def test_a_set_goes_on_and_comes_off_whole(upstream):
    (sample := Sample()).install()
    CHANGED()
    assert (state_of(upstream), sample.heard) == (("HI", 2, True, 1), 1)
    sample.undo()
    assert state_of(upstream) == ("hi", 1, False, 0)


def test_a_second_install_is_refused():
    Sample().install()
    with pytest.raises(RuntimeError, match="installed already"):
        Sample().install()


def test_a_failed_install_leaves_nothing_patched(upstream):
    assert (Sample.problem(), Failing.problem()) == (None, "sample.Base.gone is missing")
    with pytest.raises(AttributeError):
        register.install_all([Sample(), Failing()])
    assert (state_of(upstream), register.installed) == (("hi", 1, False, 0), {})


def test_a_missing_parameter_is_named(upstream):
    upstream.Base.greet = lambda self, whom: whom
    assert Sample.problem() == "sample.Child.greet has no parameter 'name'"


def test_undoing_spares_a_later_wrapper_of_another_tool(upstream):
    (sample := Sample()).install()
    ours = upstream.Child.greet
    upstream.Child.greet = functools.wraps(ours)(lambda self, name: ours(self, name) + "!")
    sample.undo()
    assert upstream.Child().greet("hi") == "hi!"
