"""Lists of every host, which Ansible builds for each job or searches for each host.

A list is stale when its sources differ from the copies kept here, or when anything has changed the list itself.
"""

from collections.abc import Callable, Iterable
from typing import Any

from ansible_myelin._ansible.installation import Installation
from ansible_myelin._ansible.speed.base import Optimisation
from ansible_myelin._patching import Function, around

_MAGIC = "ansible.vars.manager:VariableManager._get_magic_variables"
_STRATEGY = "ansible.plugins.strategy:StrategyBase."
_ONCE = "Lists of every host are built once, and not for each job"
_BY_HASH = "A host is looked for by hash, and not in a list"
# Below this, building the lists is as quick as checking them.
_FEWEST_HOSTS = 64
_LISTS = ("ansible_play_hosts_all", "ansible_play_hosts", "ansible_play_batch", "play_hosts")


class _Latest:
    """The last answer, with copies to check it against."""

    def __init__(self, optimisation: Optimisation) -> None:
        self._optimisation = optimisation
        self._kept: tuple[list[Any], list[list[str]], list[list[str]]] | None = None

    def get(self, sources: list[Any], compute: Callable[[], list[list[str]]]) -> list[list[str]]:
        kept = self._kept
        if kept and kept[0] == sources and kept[1] == kept[2]:
            return self._optimisation.hit(kept[1], compute)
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


class HostLists(Optimisation):
    name = "host_lists"
    relies_on = (
        _MAGIC,
        *(_STRATEGY + name for name in ("add_tqm_variables", "get_hosts_remaining", "get_failed_hosts")),
        "ansible.playbook.included_file:IncludedFile.add_host",
        *(f"ansible.playbook.handler:Handler.{name}" for name in ("notify_host", "remove_host", "is_host_notified")),
    )

    def __init__(self, installation: Installation) -> None:
        super().__init__(installation)
        self._magic, self._from_strategy = _Latest(self), _Latest(self)

    @around(_MAGIC + "(play, _hosts, _hosts_all)", _ONCE)
    def reuse_play_hosts(self, get: Function, *args: Any, **kwargs: Any) -> Any:
        play, hosts, all_hosts = kwargs.get("play"), kwargs.get("_hosts"), kwargs.get("_hosts_all")
        if not (play and hosts and all_hosts) or len(all_hosts) < _FEWEST_HOSTS:
            return get(*args, **kwargs)
        variables = get(*args, **kwargs | {"_hosts": hosts[:1], "_hosts_all": all_hosts[:1]})
        names = [name for name in _LISTS if name in variables]

        def compute() -> list[list[str]]:
            whole = get(*args, **kwargs)
            return [whole[name] for name in names]

        variables.update(zip(names, self._magic.get([hosts, all_hosts, play._removed_hosts], compute), strict=True))
        return variables

    @around(_STRATEGY + "add_tqm_variables(vars, play)", _ONCE)
    def reuse_current_hosts(self, add: Function, strategy: Any, vars: Any, play: Any) -> None:
        if len(strategy._hosts_cache) < _FEWEST_HOSTS:
            add(strategy, vars, play)
            return
        names = ("ansible_current_hosts", "ansible_failed_hosts")

        def compute() -> list[list[str]]:
            add(strategy, vars, play)
            return [vars[name] for name in names]

        sources = [strategy._hosts_cache, strategy._tqm._failed_hosts, strategy._tqm._unreachable_hosts]
        vars.update(zip(names, self._from_strategy.get(sources, compute), strict=True))

    @around("ansible.playbook.included_file:IncludedFile.add_host(host)", _BY_HASH)
    def index_including_hosts(self, add_host: Function, included: Any, host: Any) -> None:
        if len(included._hosts) == _FEWEST_HOSTS:
            included._hosts = _HostList(included._hosts)
        add_host(included, host)

    @around("ansible.playbook.handler:Handler.notify_host(host)", _BY_HASH)
    def index_notified_hosts(self, notify: Function, handler: Any, host: Any) -> Any:
        if len(handler.notified_hosts) == _FEWEST_HOSTS:
            handler.notified_hosts = _HostList(handler.notified_hosts)
        return notify(handler, host)
