"""Cleaning, copying and tagging each host's facts once, and not each time that its variables are made.

An answer is stale when the facts or the answer itself differ from their snapshots, and when plugins change, since
the connection plugins decide which names are restricted. Facts with a restricted name are never cached, because
they cause a warning.
"""

from typing import Any

from ansible import constants
from ansible.vars import manager

from ansible_myelin import _native
from ansible_myelin._ansible import features, shared_values, snapshots, warned
from ansible_myelin._ansible.speed import events
from ansible_myelin._wrapping import Function, around

SEAMS = ("ansible.vars.manager:namespace_facts", "ansible.vars.manager:clean_facts")

# Whichever of these the release has. Each is a pure function of one mapping.
_STEPS = ("wrap_var", "namespace_facts", "clean_facts", "_clean_and_deprecate_top_level_facts")
# A host's answers take about 250 kB. Later hosts go without: in a cycle, evicting the oldest would never hit.
_MOST_HOSTS = 512
_MOST_ANSWERS = 2 * len(_STEPS)

_answers: dict[str, dict[tuple[str, int], tuple[Any, _native.Snapshot]]] = {}


def _remembered(step: str, compute: Function, facts: Any) -> Any:
    host_name = events.variables_for.get()
    if not host_name or not isinstance(facts, dict):
        return compute(facts)
    if not facts and step != "namespace_facts":
        return {}
    if host_name not in _answers and (len(_answers) >= _MOST_HOSTS or not facts):
        return compute(facts)
    answers = _answers.setdefault(host_name, {})
    known = answers.get((step, id(facts)))
    if known and known[1].unchanged():
        answer = events.hit("facts", known[0], lambda: compute(facts))
    else:
        warnings = warned.count
        # Steps that this one calls need no answers of their own.
        token = events.variables_for.set("")
        try:
            answer = compute(facts)
        finally:
            events.variables_for.reset(token)
        if warned.count != warnings or not isinstance(answer, dict):
            return answer
        if len(answers) >= _MOST_ANSWERS:
            answers.clear()
        answers[step, id(facts)] = answer, snapshots.of_variables(facts, answer, answer.get("ansible_facts"))
    # Actions add to `ansible_facts` as they go. A kept worker copies it for them.
    is_copied = step == "namespace_facts" and shared_values.current() is None
    return {"ansible_facts": answer["ansible_facts"].copy()} if is_copied else answer


def _warm(variable_manager: Any, host_names: list[str]) -> None:
    """The controller is about to do this for the first task anyway. Done before the fork, it is inherited."""
    if _answers.keys().isdisjoint(host_names):
        _answers.clear()
    for name in host_names[:_MOST_HOSTS]:
        if features.has_read_facts(variable_manager._fact_cache, name):
            token = events.variables_for.set(name)
            try:
                with warned.muted():
                    _take_steps(features.read_facts(variable_manager._fact_cache, name))
            finally:
                events.variables_for.reset(token)


def _take_steps(facts: Any) -> None:
    # Ansible would fail on anything else, and must do so in its own time.
    if not isinstance(facts, dict) or not all(isinstance(name, str) for name in facts):
        return
    if not features.HAS_DATA_TAGS:
        facts = manager.wrap_var(facts)
    manager.namespace_facts(facts)
    if constants.INJECT_FACTS_AS_VARS:
        cleaned = getattr(manager, _STEPS[-1], manager.clean_facts)(facts)
        if not features.HAS_DATA_TAGS:
            manager.wrap_var(cleaned)


def _decode_once(decode: Function, cache: Any, stored: Any) -> Any:
    """A persistent cache parses its JSON at each read."""
    return _remembered("decode", lambda value: decode(cache, value), stored)


def install() -> None:
    events.plugins_changed.append(_answers.clear)
    events.before_forking.append(_warm)
    for step in filter(vars(manager).__contains__, _STEPS):
        around(manager, step)(lambda compute, facts, step=step: _remembered(step, compute, facts))
    if interposer := features.cache_interposer():
        around(interposer, "_decode")(_decode_once)
