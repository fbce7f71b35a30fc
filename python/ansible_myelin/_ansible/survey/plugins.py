"""Importing what a project uses, and asking of it what a run would. Only for a process that is then thrown away."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.executor.process.worker import WorkerProcess
from ansible.plugins import loader as loaders
from ansible.plugins import strategy as strategies
from ansible.utils import display

from ansible_myelin._ansible import speed
from ansible_myelin._ansible.controller import hooks, other_patches
from ansible_myelin._ansible.plugins.lists import Safety
from ansible_myelin._ansible.plugins.vetting import Vetting, name_of
from ansible_myelin._ansible.survey.outcome import Plugin, Project, Refusal, Strategy, Survey
from ansible_myelin._ansible.survey.reading import Reader, Unloadable
from ansible_myelin._ansible.survey.scanning import Scanner, Use
from ansible_myelin._patching import targets
from ansible_myelin._settings import Settings

_IN_JOBS = ("action", "lookup", "filter", "test", "connection", "become")


def survey(project: Project, settings: Settings) -> Survey | Refusal:
    # Importing the switch would replace the last run's trace.
    os.environ["MYELIN_ENABLED"] = "false"
    display.logger = None
    # Loading makes an instance of the fact cache, which could contact a server.
    cache, constants.CACHE_PLUGIN = constants.CACHE_PLUGIN, "ansible.builtin.memory"
    scanner = Scanner()
    reader = Reader(scanner)
    try:
        reader.playbook(project.playbook, project.extra_variables)
    except Unloadable as error:
        return Refusal(str(error), may_need_vault=bool(scanner.encrypted))
    constants.CACHE_PLUGIN = cache
    for source in project.inventories or constants.DEFAULT_HOST_LIST:
        scanner.inventory(source)

    found = Survey(reader.plays, len(reader.roles), len(scanner.files), list(dict.fromkeys(scanner.skipped)))
    found.folders = [str(folder) for folder in reader.folders]
    found.variables = {use.name for use in scanner.uses if use.kind == "variable"}
    vetting = Vetting(settings.trusted_plugins)
    found.strategies = [_strategy(use.name, place) for use, place in scanner.uses.items() if use.kind == "strategy"]
    _import_callbacks()
    _note_sources_of_variables(found, vetting)
    _note_patches(found, vetting, settings)
    _note_plugins_of_jobs(found, vetting, scanner.uses)
    _note_files_of_filters(found, settings)
    if _load(Use("connection", "ssh")):
        found.pipelining, found.ssh_arguments = (
            constants.config.get_config_value(name, plugin_type="connection", plugin_name="ssh")
            for name in ("pipelining", "ssh_args")
        )
    return found


def _load(use: Use, skipped: list[str] | None = None) -> Any:
    """Its class, or None."""
    loader = getattr(loaders, f"{use.kind}_loader")
    try:
        if use.kind in ("filter", "test"):
            return loader.get(use.name)
        searched = [*use.collections, "ansible.legacy"] if use.collections else None
        return loader.get(use.name, class_only=True, collection_list=searched)
    except Exception as error:
        # Importing a plugin runs its code. A filter's or a test's name may be any word that followed a `|` or an `is`.
        if skipped is not None and use.kind not in ("filter", "test"):
            skipped.append(f"the {use.kind} plugin {use.name}, which raises {type(error).__name__} as it is loaded")
        return None


def _files_not_imported() -> Iterator[str]:
    """Ansible only warns of a file of filters or tests that it cannot import."""
    imported = {getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())}
    for loader in (loaders.filter_loader, loaders.test_loader):
        for folder in (each.path for each in loader._get_paths_with_context() if not each.internal):
            files = (str(path) for path in sorted(Path(folder).glob("[!_]*.py")))
            yield from (f"{file} cannot be imported" for file in files if file not in imported)


def _strategy(name: str, place: str) -> Strategy:
    if (kind := _load(Use("strategy", name))) is None:
        return Strategy(name, place, is_found=False)
    is_mitogens = any(each.__module__ == "ansible_mitogen.strategy" for each in kind.__mro__)
    return Strategy(name, place, True, is_mitogens, hooks.starts_its_own_workers(object.__new__(kind)))


def _import_callbacks() -> None:
    """Callbacks are imported and never instantiated, which could contact a server or write a file."""
    list(loaders.callback_loader.all(class_only=True))
    for name in (constants.DEFAULT_STDOUT_CALLBACK, *(constants.CALLBACKS_ENABLED or ())):
        _load(Use("callback", name))


def _note_sources_of_variables(found: Survey, vetting: Vetting) -> None:
    plugins = [("vars", each) for each in loaders.vars_loader.all(class_only=True)]
    plugins += [("vars", _load(Use("vars", name))) for name in constants.VARIABLE_PLUGINS_ENABLED if name]
    plugins.append(("cache", _load(Use("cache", constants.CACHE_PLUGIN))))
    names = [(kind, name_of(each)) for kind, each in plugins if each and not vetting.is_vetted(each)]
    extensions = constants.DEFAULT_JINJA2_EXTENSIONS or []
    for name in extensions.replace(",", " ").split() if isinstance(extensions, str) else extensions:
        if not name.startswith("jinja2.ext.") and vetting.safety(name, None) is Safety.UNVETTED:
            names.append(("Jinja extension", name))
    found.in_every_job = [Plugin(kind, name) for kind, name in dict.fromkeys(names)]


def _note_patches(found: Survey, vetting: Vetting, settings: Settings) -> None:
    fatal = other_patches.needing_stock_workers()
    for method in other_patches.patched_methods():
        tool = targets.stranger_in(vars(WorkerProcess)[method]) or "another tool"
        (found.stand_down if method in fatal else found.wrapped).append(f"{tool} patches WorkerProcess.{method}")
    if strategies.WorkerProcess is not WorkerProcess:
        found.stand_down.append(f"{strategies.WorkerProcess.__module__} replaces WorkerProcess")
    found.patching_modules = sorted(name for name in other_patches.in_jobs() if not vetting.trusts_module(name))
    for kind in speed.OPTIMISATIONS:
        if settings.optimisations.includes(kind.name) and (conflict := kind.conflict()):
            found.optimisations_off[kind.name] = conflict


def _note_plugins_of_jobs(found: Survey, vetting: Vetting, uses: dict[Use, str]) -> None:
    defaults = (Use("connection", constants.DEFAULT_TRANSPORT), Use("become", constants.DEFAULT_BECOME_METHOD))
    unvetted: dict[tuple[str, str], Plugin] = {}
    for use, place in (dict.fromkeys(defaults, "the default") | uses).items():
        if use.kind in _IN_JOBS and (plugin := _load(use, found.skipped)) and not vetting.is_vetted(plugin):
            unvetted.setdefault((use.kind, name_of(plugin)), Plugin(use.kind, name_of(plugin), place))
    found.forked = list(unvetted.values())
    # Asking for any name that is not built in imports them all.
    for kind in ("filter", "test"):
        _load(Use(kind, "no_such_name"))
    found.skipped += _files_not_imported()


def _note_files_of_filters(found: Survey, settings: Settings) -> None:
    """Those that trusting the plugins in use would not cover. Any filter or test makes Ansible import them."""
    vetting = Vetting((*settings.trusted_plugins, *(each.name for each in found.forked)))
    for loader in (loaders.filter_loader, loaders.test_loader):
        place = f"imported for any {loader.type}"
        found.forked += (Plugin(f"{loader.type} file", name, place) for name in vetting.unvetted_files(loader))
