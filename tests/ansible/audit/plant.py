"""A callback plugin that breaks Myelin in the ways that PLANTED names."""

import contextlib
import os

from ansible.plugins.callback import CallbackBase
from ansible.utils.display import Display

from ansible_myelin._ansible.common import clones, events
from ansible_myelin._ansible.controller import inheritance
from ansible_myelin._ansible.worker import replica
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.jobs import Lane

SECRET = "hunter two"
SWALLOWING = """
def warm(*_):
    try:
        int(SECRET)
    except ValueError:
        pass
"""


def around(owner, name):
    def install(wrapper):
        original = getattr(owner, name)
        setattr(owner, name, lambda *args: wrapper(original, *args))

    return install


def lost_facts():
    @around(replica.Replica, "catch_up")
    def _(catch_up, self, entries):
        catch_up(self, [("lost",) if entry[0] == "_nonpersistent_fact_cache" else entry for entry in entries])


def altered_task():
    @around(clones, "of_task")
    def _(clone, task):
        twin = clone(task)
        if scopes.current():
            twin._vars = {"second": 2.0, "first": SECRET}
        return twin


def workers_never_replaced():
    inheritance.Inheritance.changed_on_disk = lambda self: None


def eager_work():
    def work(manager, hosts):
        manager._inventory.get_host("127.0.0.1")
        with open("written-ahead", "w"):
            pass

    inside_myelin = {"__name__": "ansible_myelin.planted", "SECRET": SECRET}
    exec(SWALLOWING, inside_myelin)
    events.before_forking.extend([work, inside_myelin["warm"]])


def failing_clean_up():
    replica.Replica.tidy = lambda self: int(SECRET)


def hidden_mistake():
    with contextlib.suppress(TypeError):
        clones.shallow(object())


def late_hand_back():
    @around(clones, "of_task")
    def _(clone, task):
        if (scope := scopes.current()) and scope.lane is Lane.THREAD:
            with open("written-twice", "a"):
                scope.hand_back(Lane.PERSISTENT)
        return clone(task)


def wrong_hits():
    # It can be imported only once Myelin is on.
    from ansible_myelin._ansible.audit import hits

    hits.verify("number", {"port": 1}, lambda: {"port": True})
    hits.verify("order", {"a": 1, "b": 2}, lambda: {"b": 2, "a": 1})
    hits.verify("code", compile("1", "t", "eval"), lambda: compile(repr(SECRET), "t", "eval"))
    hits.verify("quiet", None, lambda: Display().warning(SECRET))
    hits.verify("lenient", 1, lambda: int(SECRET))
    hits.verify("right", [compile("1", "t", "eval"), Exception(1)], lambda: [compile("1", "t", "eval"), Exception(1)])


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "plant"

    def v2_playbook_on_start(self, playbook):
        for name in os.environ["PLANTED"].split():
            globals()[name]()
