import gc
import weakref

import pytest

from ansible_myelin import _native
from ansible_myelin._native import Snapshot, SnapshotCache, Watch

CHANGES = {
    "append": lambda value: value["list"].append(1),
    "reorder": lambda value: value["list"].reverse(),
    "equal but another type": lambda value: value["list"].__setitem__(0, True),
    "inside a tuple": lambda value: value["tuple"][0].update(late=1),
    "set": lambda value: value["set"].add(2),
    "rename": lambda value: value["dict"].update(other=value["dict"].pop("key")),
    "subclass": lambda value: value["subclass"].append(1),
}


class Tagged(list):
    pass


def new_watch():
    return Watch(SnapshotCache(), {tuple, set})


def nested():
    value = {"list": [1, 2], "tuple": ({},), "set": {1}, "dict": {"key": "text"}, "subclass": Tagged()}
    value["dict"]["cycle"] = value["dict"]
    return value


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_in_place_is_noticed(change):
    value = nested()
    snapshot, watch = Snapshot(value), new_watch()
    watch.add_values(value, frozenset())
    assert snapshot.unchanged() and watch.unchanged()
    change(value)
    assert not snapshot.unchanged()
    assert not watch.unchanged()


def test_an_opaque_value_counts_by_identity():
    value = nested()
    snapshot = Snapshot(value, frozenset({"list"}))
    value["list"].clear()
    assert snapshot.unchanged()
    value["list"] = []
    assert not snapshot.unchanged()


def test_a_watch_knows_which_containers_are_shared():
    value, watch = nested(), new_watch()
    watch.add_values(value, frozenset({"set"}))
    assert [watch.covers(each) for each in (value["tuple"][0], value["set"], [])] == [True, False, False]


def test_a_large_value_counts_by_its_length_until_all_is_asked_for():
    variables, watch = {"table": [[number] for number in range(1000)]}, new_watch()
    watch.add_values(variables, frozenset())
    part, whole = (Snapshot.of_variables([variables], whole) for whole in (False, True))
    assert not watch.covers(variables["table"][-1])
    watch.deepen()
    variables["table"][-1].clear()
    assert (part.unchanged(), whole.unchanged(), watch.unchanged()) == (True, False, False)
    variables["table"].pop()
    assert not part.unchanged()


def test_a_watch_gives_the_objects_that_it_cannot_see_into():
    value = nested() | {"deep": [{"buffer": bytearray()}]}
    assert new_watch().add_values(value, frozenset()) == [value["subclass"], bytearray()]


@pytest.mark.parametrize("holder", ["snapshot", "watch", "read"])
def test_a_cycle_through_a_native_object_is_collected(holder):
    class Owner:
        pass

    owner = Owner()
    if holder == "snapshot":
        owner.held = _native.Snapshot({"owner": [owner]})
    elif holder == "watch":
        owner.held = _native.Watch(_native.SnapshotCache(), set())
        owner.held.add_values({"owner": [owner]}, frozenset())
    else:
        owner.held = _native.Reader([Owner], [str], [list], 1000).read({"owner": [owner]}, ("owner",))
    assert owner.held
    reference = weakref.ref(owner)
    del owner
    gc.collect()
    assert reference() is None
