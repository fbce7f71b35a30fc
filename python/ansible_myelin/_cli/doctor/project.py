"""`myelin doctor PLAYBOOK`: what in a project will cost speed, or make Myelin stand down."""

import importlib.util
import os
import re
from collections.abc import Iterable, Iterator

from ansible_myelin._ansible.controller.configuration import Configuration, start_plugin_loader
from ansible_myelin._ansible.survey.outcome import Plugin, Project, Refusal, Strategy, Survey
from ansible_myelin._cli.doctor.finding import Finding
from ansible_myelin._insight.names import counted, printable
from ansible_myelin._run_in_fork import run_in_fork
from ansible_myelin._settings import Settings

_PATIENCE_SECONDS = 600
_MOST_LINES = 10


def survey(project: Project, settings: Settings) -> Survey | Finding:
    """In a child, since the project's plugins may print, exit or hang as they are imported."""

    def quietly() -> Survey | Refusal:
        for descriptor in (0, 1, 2):
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
        start_plugin_loader()
        from ansible_myelin._ansible.survey import plugins

        try:
            found = plugins.survey(project, settings)
        except SystemExit:
            return Refusal("a plugin of this project exits as it is imported")
        if isinstance(found, Survey):
            found.strategies = [_with_mitogens_problem(each) for each in found.strategies]
        return found

    try:
        found = run_in_fork(quietly, timeout=_PATIENCE_SECONDS)
    except TimeoutError:
        message = f"not checked: Ansible had not loaded it and its plugins after {_PATIENCE_SECONDS} s"
        return Finding("playbook", "warning", message, "give one of the playbooks that it imports")
    except ChildProcessError:
        found = Refusal("a plugin of this project crashes as it is imported")
    if isinstance(found, Survey):
        return found
    fix = "see what `ansible-playbook --syntax-check` says; if that needs -e, give it here too"
    if found.may_need_vault:
        message = f"it cannot be loaded, perhaps for want of its encrypted files: {found.message}"
        return Finding("playbook", "warning", printable(message), fix)
    return Finding("playbook", "error", printable(found.message), fix)


def _with_mitogens_problem(strategy: Strategy) -> Strategy:
    if not strategy.is_mitogens:
        return strategy
    from ansible_myelin._mitogen import support

    return strategy._replace(problem=strategy.problem or support.problem())


def findings(found: Survey, configuration: Configuration, settings: Settings) -> Iterator[Finding]:
    read = f"read {counted(found.plays, 'play')} and {counted(found.roles, 'role')}, in {counted(found.files, 'file')}"
    yield Finding("playbook", "ok", _listed(f"{read}; left out:", found.skipped) if found.skipped else read)
    yield from list(_strategies(found)) or [Finding("strategies", "ok", _names(found.strategies))]
    yield from list(_plugins(found, configuration, settings)) or [Finding("plugins", "ok", "none makes a job fork")]
    yield from list(_patches(found, configuration, settings)) or [Finding("other tools", "ok", "none patches Ansible")]
    yield from list(_speed(found, configuration, settings)) or [Finding("speed", "ok", "no setting is known to cost")]


def _names(things: Iterable[tuple[object, ...]]) -> str:
    return printable(", ".join(str(name) for name, *_ in things))


def _listed(title: str, lines: list[str]) -> str:
    more = [f"and {len(lines) - _MOST_LINES} more"] if len(lines) > _MOST_LINES else []
    return "\n  ".join([title, *map(printable, lines[:_MOST_LINES]), *more])


def _set(configuration: Configuration, section: str, line: str) -> str:
    return printable(f"under [{section}] in {configuration.file or 'a new ansible.cfg'}, set: {line}")


def _trust(configuration: Configuration, settings: Settings, names: Iterable[str]) -> str:
    listed = ", ".join(dict.fromkeys([*settings.trusted_plugins, *names]))
    return _set(configuration, "myelin", f"trusted_plugins = {listed}")


def _strategies(found: Survey) -> Iterator[Finding]:
    for each in found.strategies:
        which = printable(f"the strategy {each.name} ({each.place})")
        if not each.is_found:
            yield Finding("strategies", "error", f"{which} is not found", "install it, or correct strategy_plugins")
        elif each.problem:
            fix = "pip install --upgrade 'ansible-myelin[mitogen]'" if each.is_mitogens else "set: strategy: linear"
            yield Finding("strategies", "error", f"Myelin stands down under {which}: {printable(each.problem)}", fix)


def _described(plugins: list[Plugin]) -> list[str]:
    return [f"{each.kind} {each.name}" + (f" ({each.place})" if each.place else "") for each in plugins]


def _plugins(found: Survey, configuration: Configuration, settings: Settings) -> Iterator[Finding]:
    if settings.process_model == "forking":
        return
    # One line for both, since a second would replace the first.
    trust = _trust(configuration, settings, (each.name for each in (*found.in_every_job, *found.forked)))
    fix = f"if they keep nothing from one call to the next, {trust}"
    for title, plugins in (
        (
            "every job is forked, because it runs these plugins, which are not vetted or in trusted_plugins:",
            found.in_every_job,
        ),
        ("a job is forked if it uses one of these plugins, which are not vetted or in trusted_plugins:", found.forked),
    ):
        if plugins:
            yield Finding("plugins", "warning", _listed(title, _described(plugins)), fix)


def _patches(found: Survey, configuration: Configuration, settings: Settings) -> Iterator[Finding]:
    disable = "disable that plugin, if you can do without it"
    if found.stand_down:
        yield Finding("other tools", "error", _listed("Myelin stands down, because:", found.stand_down), disable)
    if found.wrapped:
        yield Finding("other tools", "warning", _listed("every job is forked, because:", found.wrapped), disable)
    if modules := found.patching_modules:
        message = _listed("every job is forked, because these patch code that jobs run through:", modules)
        trust = _trust(configuration, settings, (name.rpartition(".")[2] for name in modules))
        yield Finding("other tools", "warning", message, f"if they read nothing that changes in a run, {trust}")
    if off := [f"{name}: {why}" for name, why in found.optimisations_off.items()]:
        yield Finding("other tools", "warning", _listed("these optimisations are off:", off), disable)


def _speed(found: Survey, configuration: Configuration, settings: Settings) -> Iterator[Finding]:
    def warning(message: str, section: str, line: str) -> Finding:
        return Finding("speed", "warning", message, _set(configuration, section, line))

    if settings.process_model == "forking":
        yield warning("process_model = forking starts a process for each job", "myelin", "process_model = pool")
    if not settings.optimisations.by_default:
        yield warning("the setting `optimisations` turns most or all of them off", "myelin", "optimisations = all")
    if configuration.keeps_remote_files:
        message = "keep_remote_files has every module copied to its target, under any transport"
        yield warning(message, "defaults", "keep_remote_files = false")
    if all(each.is_mitogens for each in found.strategies):
        return
    if settings.transport != "mitogen" and "myelin_transport" not in found.variables:
        fix = _set(configuration, "myelin", "transport = mitogen")
        fix = fix if importlib.util.find_spec("mitogen") else f"pip install 'ansible-myelin[mitogen]', and {fix}"
        yield Finding("speed", "warning", "each task starts ssh and Python on its target", fix)
    if not found.pipelining and not any("pipelining" in name for name in found.variables):
        yield warning(
            "without pipelining, each module is copied to its target first", "connection", "pipelining = true"
        )
    if not re.search(r"(?i)controlpersist[= ]+(?!no\b)", found.ssh_arguments):
        message = "ssh_args has no ControlPersist, so each command logs in afresh unless ssh's own configuration has it"
        line = f"ssh_args = -o ControlMaster=auto -o ControlPersist=60s {found.ssh_arguments}".strip()
        yield warning(message, "ssh_connection", line)
