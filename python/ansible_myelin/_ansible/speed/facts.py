"""Cleaning, copying and tagging each host's facts once, and not each time that its variables are made.

An answer is stale when the facts or the answer itself differ from their snapshots, and when plugins change, since
the connection plugins decide which names are restricted. Facts with a restricted name are never cached, because
they cause a warning.
"""

import functools
from typing import Any

from ansible import constants
from ansible.vars import manager

from ansible_myelin import _native
from ansible_myelin._ansible.common import events
from ansible_myelin._ansible.compat import features
from ansible_myelin._ansible.installation import Installation
from ansible_myelin._ansible.speed.base import Optimisation
from ansible_myelin._patching import Function, around, listens_to

_MANAGER = "ansible.vars.manager:"
_CLEAN = "ansible.vars.clean:"
_ONCE = "It is done once for each host's facts"
# A host's cached results take about 250 kB. Further hosts are not cached: Ansible visits hosts in a cycle, so evicting
# the oldest would make every look-up a cache miss.
_MOST_HOSTS = 512
_MOST_ANSWERS = 8


def _take_steps(facts: Any) -> None:
    # Ansible fails on any other facts, and must do so at the point where stock does.
    if not isinstance(facts, dict) or not all(isinstance(name, str) for name in facts):
        return
    if not features.HAS_DATA_TAGS:
        facts = manager.wrap_var(facts)
    manager.namespace_facts(facts)
    if constants.INJECT_FACTS_AS_VARS:
        cleaned = (manager._clean_and_deprecate_top_level_facts if features.WITH_FACT_CLEANER else manager.clean_facts)(
            facts
        )
        if not features.HAS_DATA_TAGS:
            manager.wrap_var(cleaned)


class Facts(Optimisation):
    """Each target is a pure function of one mapping."""

    name = "facts"
    relies_on = (
        *(_CLEAN + name for name in ("clean_facts", "namespace_facts", "module_response_deepcopy")),
        _MANAGER + "_clean_and_deprecate_top_level_facts",
        "ansible.utils.unsafe_proxy:wrap_var",
        "ansible._internal._plugins._cache:PluginInterposer._decode",
    )

    def __init__(self, installation: Installation) -> None:
        super().__init__(installation)
        self._answers: dict[str, dict[tuple[str, int], tuple[Any, _native.Snapshot]]] = {}

    def _remembered(self, step: str, compute: Function, facts: Any) -> Any:
        host_name = events.variables_for.get()
        if not host_name or not isinstance(facts, dict):
            return compute(facts)
        if host_name not in self._answers and (len(self._answers) >= _MOST_HOSTS or not facts):
            return compute(facts)
        answers = self._answers.setdefault(host_name, {})
        known = answers.get((step, id(facts)))
        if known and known[1].unchanged():
            return self.hit(known[0], compute, facts)
        warnings = self.warnings.count
        # Do not cache the patched functions that `compute` itself calls.
        token = events.variables_for.set("")
        try:
            answer = compute(facts)
        finally:
            events.variables_for.reset(token)
        if self.warnings.count == warnings and isinstance(answer, dict):
            if len(answers) >= _MOST_ANSWERS:
                answers.clear()
            answers[step, id(facts)] = answer, self.snapshots.of_variables(facts, answer, answer.get("ansible_facts"))
        return answer

    @around(_MANAGER + "wrap_var", _ONCE, features.WITHOUT_DATA_TAGS)
    @around(_MANAGER + "clean_facts", _ONCE)
    @around(_MANAGER + "_clean_and_deprecate_top_level_facts", _ONCE, features.WITH_FACT_CLEANER)
    def clean_once(self, clean: Function, facts: Any) -> Any:
        if events.variables_for.get() and isinstance(facts, dict) and not facts:
            return {}
        return self._remembered(clean.__name__, clean, facts)

    @around(_MANAGER + "namespace_facts", _ONCE)
    def namespace_once(self, namespace: Function, facts: Any) -> Any:
        # A copy, since actions add to `ansible_facts` as they run.
        return {"ansible_facts": self._remembered("namespace", namespace, facts)["ansible_facts"].copy()}

    @around(
        "ansible._internal._plugins._cache:PluginInterposer._decode",
        "A persistent cache would parse its JSON at each read",
        features.WITH_DATA_TAGS,
    )
    def decode_once(self, decode: Function, cache: Any, stored: Any) -> Any:
        return self._remembered("decode", functools.partial(decode, cache), stored)

    @listens_to(events.plugins_changed)
    def forget(self) -> None:
        self._answers.clear()

    @listens_to(events.before_forking)
    def work_ahead(self, variable_manager: Any, host_names: list[str]) -> None:
        """The controller is about to do this for the first task anyway. Done before the fork, it is inherited."""
        if self._answers.keys().isdisjoint(host_names):
            self.forget()
        for name in host_names[:_MOST_HOSTS]:
            if features.has_read_facts(variable_manager._fact_cache, name):
                token = events.variables_for.set(name)
                try:
                    with self.warnings.muted():
                        _take_steps(features.read_facts(variable_manager._fact_cache, name))
                finally:
                    events.variables_for.reset(token)
