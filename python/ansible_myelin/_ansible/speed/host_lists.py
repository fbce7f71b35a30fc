"""Lists of every host, which Ansible builds for each job or searches for each host.

A list is stale when its sources differ from the copies kept here, or when anything has changed the list itself.
"""

from collections.abc import Callable, Iterable
from typing import Any

from ansible.playbook.handler import Handler
from ansible.playbook.included_file import IncludedFile
from ansible.plugins.strategy import StrategyBase
from ansible.vars.manager import VariableManager

from ansible_myelin._ansible.speed import events
from ansible_myelin._wrapping import Function, around

SEAMS = (
    "ansible.vars.manager:VariableManager._get_magic_variables(play, _hosts, _hosts_all)",
    "ansible.plugins.strategy:StrategyBase.get_hosts_remaining(play)",
    "ansible.plugins.strategy:StrategyBase.get_failed_hosts(play)",
    "ansible.playbook.included_file:IncludedFile.add_host(host)",
    "ansible.playbook.handler:Handler.notify_host(host)",
)

# Below this, building the lists is as quick as checking them.
_FEWEST_HOSTS = 64
_LISTS = ("ansible_play_hosts_all", "ansible_play_hosts", "ansible_play_batch", "play_hosts")


class _Latest:
    """The last answer, with copies to check it against."""

    _kept: tuple[list[Any], list[list[str]], list[list[str]]] | None = None

    def get(self, sources: list[Any], compute: Callable[[], list[list[str]]]) -> list[list[str]]:
        kept = self._kept
        if kept and kept[0] == sources and kept[1] == kept[2]:
            return events.hit("host_lists", kept[1], compute)
        lists = compute()
        self._kept = [source.copy() for source in sources], lists, [list(names) for names in lists]
        return lists


class _HostList(list[Any]):
    """A list that `in` need not search, for as long as it is changed only by `append` and `remove`."""

    def __init__(self, hosts: Iterable[Any] = ()) -> None:
        super().__init__(hosts)
        self._members = set(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def append(self, host: Any) -> None:
        super().append(host)
        self._members.add(host)

    def remove(self, host: Any) -> None:
        super().remove(host)
        self._members.discard(host)

    def __contains__(self, host: Any) -> bool:
        return host in self._members if len(self) == len(self._members) else super().__contains__(host)


def install() -> None:
    magic = _Latest()

    @around(VariableManager, "_get_magic_variables")
    def _(get: Function, *args: Any, **kwargs: Any) -> Any:
        play, hosts, all_hosts = kwargs.get("play"), kwargs.get("_hosts"), kwargs.get("_hosts_all")
        if not (play and hosts and all_hosts) or len(all_hosts) < _FEWEST_HOSTS:
            return get(*args, **kwargs)
        variables = get(*args, **kwargs | {"_hosts": hosts[:1], "_hosts_all": all_hosts[:1]})
        names = [name for name in _LISTS if name in variables]

        def compute() -> list[list[str]]:
            whole = get(*args, **kwargs)
            return [whole[name] for name in names]

        variables.update(zip(names, magic.get([hosts, all_hosts, play._removed_hosts], compute), strict=True))
        return variables

    add_variables = _Latest()

    @around(StrategyBase, "add_tqm_variables")
    def _(add: Function, strategy: Any, vars: Any, play: Any) -> None:
        if len(strategy._hosts_cache) < _FEWEST_HOSTS:
            add(strategy, vars, play)
            return
        names = ("ansible_current_hosts", "ansible_failed_hosts")

        def compute() -> list[list[str]]:
            add(strategy, vars, play)
            return [vars[name] for name in names]

        sources = [strategy._hosts_cache, strategy._tqm._failed_hosts, strategy._tqm._unreachable_hosts]
        vars.update(zip(names, add_variables.get(sources, compute), strict=True))

    @around(IncludedFile, "add_host")
    def _(add_host: Function, included: Any, host: Any) -> None:
        if len(included._hosts) == _FEWEST_HOSTS:
            included._hosts = _HostList(included._hosts)
        add_host(included, host)

    @around(Handler, "notify_host")
    def _(notify: Function, handler: Any, host: Any) -> Any:
        if len(handler.notified_hosts) == _FEWEST_HOSTS:
            handler.notified_hosts = _HostList(handler.notified_hosts)
        return notify(handler, host)
