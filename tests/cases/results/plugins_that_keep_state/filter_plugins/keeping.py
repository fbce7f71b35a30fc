import builtins
import contextvars
import fcntl
import functools
import itertools
import logging
import os
import socket
import sys
import threading
import time

import counts
import yaml
from ansible import constants
from ansible.parsing.dataloader import DataLoader
from ansible.plugins.filter import core
from ansible.utils.display import Display

total = 0
numbers = itertools.count(1)
iterator = iter([1, 2, 3])
buffer = bytearray()
local = threading.local()
variable = contextvars.ContextVar("calls", default=0)
local.items = []
with_default = contextvars.ContextVar("items", default=[])  # noqa: B039
loader = DataLoader()


class Slots:
    __slots__ = ("calls",)


slots = Slots()


def count_on(thing):
    thing.calls = getattr(thing, "calls", 0) + 1
    return thing.calls


def count_in(items):
    items.append(0)
    return len(items)


def in_global():
    global total
    total += 1
    return total


def make_closure():
    calls = 0

    def count():
        nonlocal calls
        calls += 1
        return calls

    return count


def in_default(calls=[]):  # noqa: B006
    return count_in(calls)


@functools.cache
def cached(_):
    return None


def in_cache():
    cached(object())
    return cached.cache_info().currsize


def in_late_import():
    import late_counts

    return count_in(late_counts.calls)


def in_generator():
    import endless

    return next(endless.numbers)


def in_variable():
    variable.set(variable.get() + 1)
    return variable.get()


def in_environment():
    os.environ["CALLS"] = os.environ.get("CALLS", "") + "."
    return len(os.environ["CALLS"])


def in_modules():
    return count_on(sys.modules.setdefault("made_up", type(sys)("made_up")))


def in_timeout():
    socket.setdefaulttimeout((socket.getdefaulttimeout() or 0) + 1)
    return int(socket.getdefaulttimeout())


def in_logger():
    logging.getLogger("keeping").addHandler(logging.StreamHandler())
    return len(logging.getLogger("keeping").handlers)


def in_yaml():
    yaml.SafeDumper.add_representer(type("Kept", (), {}), None)
    return sum(getattr(kind, "__name__", "") == "Kept" for kind in yaml.SafeDumper.yaml_representers)


def in_own_loader():
    with open(path := os.environ["CALLS_FILE"], "a") as file:
        file.write("- call\n")
    with open(path) as file:
        return 1 + len(file.readlines()) - len(loader.load_from_file(path))


def in_time_zone():
    was_set = time.localtime(0).tm_zone == "ODD"
    os.environ["TZ"] = "ODD-3"
    time.mktime((2000, 1, 1, 0, 0, 0, 0, 0, 0))
    return 1 + was_set


def in_lock():
    fcntl.flock(os.open(__file__, os.O_RDONLY), fcntl.LOCK_EX)
    return 1


class FilterModule:
    def filters(self):
        places = {
            "global": in_global,
            "closure": make_closure(),
            "default": in_default,
            "cache": in_cache,
            "function": lambda: count_on(count_in),
            "class": lambda: count_on(FilterModule),
            "instance": lambda: count_on(self),
            "slots": lambda: count_on(slots),
            "count": numbers.__next__,
            "iterator": lambda: next(iterator),
            "bytearray": lambda: count_in(buffer),
            "local": lambda: count_on(local),
            "variable": in_variable,
            "import": lambda: count_in(counts.calls),
            "late_import": in_late_import,
            "generator": in_generator,
            "builtins": lambda: count_on(builtins),
            "constants": lambda: count_on(constants),
            "display": lambda: count_on(Display()),
            "ansibles_function": lambda: count_on(core.to_bool),
            "environment": in_environment,
            "modules": in_modules,
            "timeout": in_timeout,
            "logger": in_logger,
            "yaml": in_yaml,
            "locals_list": lambda: count_in(local.items),
            "variables_default": lambda: count_in(with_default.get()),
            "own_loader": in_own_loader,
            "time_zone": in_time_zone,
            "lock": in_lock,
        }
        return {f"in_{place}": lambda _, count=count: count() for place, count in places.items()}
