"""The doctor's checks, in the order in which one depends on another."""

import importlib.metadata
import importlib.util
import os
import platform
from collections.abc import Iterator

from ansible_myelin import _install, _settings
from ansible_myelin._ansible import location
from ansible_myelin._ansible.controller.configuration import Configuration, ConfigurationError, read_configuration
from ansible_myelin._ansible.survey.outcome import Project, Survey
from ansible_myelin._cli.doctor import memory, patches, project, switch, trial
from ansible_myelin._cli.doctor.finding import Finding
from ansible_myelin._native import VERSION
from ansible_myelin._patching import Need
from ansible_myelin._patching.selection import NOT_WANTED
from ansible_myelin._pool import limits

_MEGABYTE = 1024 * 1024


def examine(subject: Project | None = None) -> Iterator[Finding]:
    """A project is looked at in place of running a task."""
    ansible_version = _installed_version("ansible-core")
    versions = f"Myelin {VERSION}, ansible-core {ansible_version or 'missing'}, Python {platform.python_version()}"
    if ansible_version is None:
        yield Finding("versions", "error", versions, location.MISSING)
        return
    try:
        configuration = read_configuration()
    except ConfigurationError as error:
        # Nothing more of Ansible can be imported.
        yield Finding("versions", "ok", versions)
        yield Finding(
            "configuration", "error", str(error), "correct that, until this command works: ansible-config dump"
        )
        return

    yield (suitability := _versions(versions))
    if ansible := location.find():
        doubt = ansible.doubt()
        fix = doubt and "install Myelin where that ansible-playbook is, or run `myelin playbook` in its place"
        yield Finding("ansible", "warning" if doubt else "ok", "; ".join(filter(None, [str(ansible), doubt])), fix)
    yield Finding("configuration", "ok", configuration.file or "no ansible.cfg, so Ansible's defaults apply")
    is_suitable = suitability.status == "ok"
    settings, about_settings = _myelin_settings(configuration)
    found = project.survey(subject, settings) if subject and is_suitable else None
    beside = os.path.dirname(os.path.abspath(subject.playbook)) if subject else os.getcwd()
    yield switch.check(configuration, found.folders if isinstance(found, Survey) else [beside])
    yield from about_settings
    yield _mitogen(configuration, settings)
    if is_suitable:
        yield from _patches(settings)
    forks = configuration.forks
    workers = min(forks, limits.cpu_count()) if settings.process_model == "threading" else forks
    yield _descriptors(forks, workers)
    if isinstance(found, Survey):
        yield from project.findings(found, configuration, settings)
    elif found:
        yield found
    if subject:
        return
    task = trial.run()
    if task.status != "error":
        yield _memory(forks, workers, trial.largest_process_bytes(), memory.available_bytes())
    yield task


def _installed_version(distribution: str) -> str | None:
    try:
        return importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        return None


def _versions(versions: str) -> Finding:
    from ansible_myelin._ansible.compat import support

    if problem := support.problem():
        return Finding("versions", "error", f"{versions}: {problem}", "upgrade whichever of the two is older")
    return Finding("versions", "ok", versions)


def _setting_fix(configuration: Configuration, line: str) -> str:
    return f"under [defaults] in {configuration.file or 'a new ansible.cfg'}, set: {line}"


def _myelin_settings(configuration: Configuration) -> tuple[_settings.Settings, list[Finding]]:
    """The settings are the defaults if they cannot be read."""
    fix = f"correct it under [myelin] in {configuration.file or 'ansible.cfg'}, or in its MYELIN_ variable"
    try:
        settings = _settings.load(configuration.file)
    except _settings.SettingsError as error:
        return _settings.Settings(), [Finding("settings", "error", str(error), fix)]
    warnings = [Finding("settings", "warning", warning, fix) for warning in settings.warnings]
    return settings, warnings or [Finding("settings", "ok", f"process_model = {settings.process_model}")]


def _mitogen(configuration: Configuration, settings: _settings.Settings) -> Finding:
    strategy = configuration.strategy
    in_use = "mitogen" in strategy
    package = importlib.util.find_spec("ansible_mitogen")
    if settings.transport == "mitogen" and not in_use:
        return _transport(settings)
    advice = "transport = mitogen under [myelin] would keep ssh and Python running on each host"
    if package is None or package.origin is None:
        if not in_use:
            return Finding("mitogen", "ok", f"not installed; it is optional. With it, {advice}")
        # It may be unpacked anywhere, for strategy_plugins to find. The trial task shows whether it is.
        message = f"the strategy is {strategy}, but Mitogen is not installed beside Myelin"
        return Finding("mitogen", "warning", message, "pip install 'ansible-myelin[mitogen]'")

    from ansible_myelin._mitogen import support

    name = f"Mitogen {_installed_version('mitogen') or 'of unknown version'}"
    if problem := support.problem():
        fix = "pip install --upgrade 'ansible-myelin[mitogen]'"
        return Finding("mitogen", "error" if in_use else "warning", f"{name}: {problem}", fix)
    if not in_use:
        return Finding("mitogen", "ok", f"{name} is installed, and unused: {advice}")
    # A name with dots is in a collection, and needs no folder.
    if "." not in strategy and not any(
        os.path.isfile(os.path.join(folder, f"{strategy}.py")) for folder in configuration.strategy_folders
    ):
        folder = os.path.join(os.path.dirname(package.origin), "plugins", "strategy")
        message = f"{name} is installed, but no folder in strategy_plugins has {strategy}"
        return Finding("mitogen", "error", message, _setting_fix(configuration, f"strategy_plugins = {folder}"))
    return Finding("mitogen", "ok", f"{name}, with the strategy {strategy}")


def _transport(settings: _settings.Settings) -> Finding:
    from ansible_myelin._mitogen import support

    if problem := support.problem_of_transport():
        message = f"transport = mitogen cannot be used: {problem}"
        return Finding("mitogen", "error" if settings.required else "warning", message, support.INSTALL)
    return Finding("mitogen", "ok", f"Mitogen {_installed_version('mitogen')}, with transport = mitogen")


def _patches(settings: _settings.Settings) -> Iterator[Finding]:
    upgrade = "pip install --upgrade ansible-myelin"
    try:
        kinds = [kind for half, problem in patches.kinds_here() if not problem for kind in half]
    except (ImportError, AttributeError) as error:
        yield Finding("patches", "error", f"ansible-core is not as expected: {error}", upgrade)
        return
    selection = patches.selection_for(settings, kinds)
    names = [*(kind.name for kind in kinds if kind.need is Need.SPEED), *_install.MITOGEN_OPTIMISATIONS]
    for warning in settings.optimisations.warnings(dict.fromkeys(names)):
        yield Finding("patches", "warning", warning, "correct the setting `optimisations`")
    for need, problem in selection.problems.items():
        yield Finding(
            "patches", "error" if need is Need.EVERYTHING else "warning", f"{problem}, so {need.value}", upgrade
        )
    for name, why in selection.off.items():
        if why == NOT_WANTED:
            yield Finding("patches", "ok", f"the optimisation {name} is off, because {why}")
        else:
            yield Finding("patches", "warning", f"the optimisation {name} is off, because {why}", upgrade)


def _descriptors(forks: int, workers: int) -> Finding:
    most = limits.most_workers()
    message = f"forks = {forks}, and the limit on open files allows {most} workers"
    if workers <= most:
        return Finding("descriptors", "ok", message)
    fix = f"raise the hard limit (ulimit -Hn, or LimitNOFILE= under systemd), or set: forks = {most}"
    return Finding("descriptors", "warning", message, fix)


def _memory(forks: int, workers: int, process_bytes: int, available: int | None) -> Finding:
    """A worker begins by sharing the controller's pages, and may come to have its own copy of them all."""
    message = f"forks = {forks} may take {(workers + 1) * process_bytes // _MEGABYTE} MB with a small inventory"
    if available is None:
        return Finding("memory", "ok", f"{message}; this system does not say how much is available")
    message += f", and {available // _MEGABYTE} MB is available"
    most = max(available // process_bytes - 1, 1)
    if workers <= most:
        return Finding("memory", "ok", message)
    return Finding("memory", "warning", message, f"add memory, or set: forks = {most}")
