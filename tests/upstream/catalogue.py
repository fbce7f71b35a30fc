"""Which of upstream's targets test the controller, and which of those cannot be run here or would show nothing."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

# The start of an alias, and why its target is left out.
UNFIT = {
    "disabled": "upstream has disabled it",
    "unstable": "upstream marks it unstable",
    "unsupported": "upstream does not run it",
    "hidden": "other targets use it",
    "cloud/": "needs a service on the network",
    "needs/httptester": "needs a service on the network",
    "needs/privileged": "needs the machine's devices",
    "windows": "needs Windows",
    "network/": "needs a network device",
}
STARTS_JOBS = re.compile(r"""(?<![\w.-])ansible(-playbook|-console|-pull)?(["']|[ \t]+(?!import\s)\S)""")
PIP_COMMAND = re.compile(r"\bpip3? +install +([^\n|;&>]*)")
PIP_TASK = re.compile(r"\bpip:\n\s+name: +([a-zA-Z].*)")


def _code(path):
    """A file's text without its comments, and with continued lines joined."""
    text = path.read_text(errors="replace") if path.is_file() else ""
    return re.sub(r"(?m)(^|\s)#.*", "", text).replace("\\\n", " ")


@dataclass(frozen=True)
class Target:
    # In the source tree, under test/integration/targets.
    folder: Path

    @property
    def name(self):
        return self.folder.name

    @cached_property
    def aliases(self):
        return [line.strip() for line in _code(self.folder / "aliases").splitlines() if line.strip()]

    @property
    def is_script(self):
        return (self.folder / "runme.sh").exists()

    def tagged(self, prefix):
        """The rest of each alias that starts like this."""
        return [alias.removeprefix(prefix) for alias in self.aliases if alias.startswith(prefix)]

    @property
    def setups(self):
        """The targets that run before this one."""
        names = self.tagged("setup/once/") + self.tagged("setup/always/")
        return [Target(self.folder.with_name(name)) for name in names]

    @property
    def tests_controller(self):
        """Without a context, ansible-test goes by the plugin that the name or an alias refers to."""
        if self.name.startswith(("setup_", "prepare_")):
            return False
        if contexts := self.tagged("context/"):
            return "controller" in contexts
        plugins = self.folder.parents[3] / "lib" / "ansible" / "plugins"
        kinds = {kind.name for kind in plugins.iterdir() if kind.is_dir()}
        if any(name.partition("_")[0] in kinds and "_" in name for name in (self.name, *self.aliases)):
            return True
        # It counts these as modules, but they never leave the controller.
        return "_requires_connection = False" in _code(plugins / "action" / f"{self.name}.py")

    @property
    def tests_module(self):
        """A module or an action, or what those use on the target."""
        return not self.tests_controller and not self.name.startswith(("setup_", "prepare_"))

    def why_left_out(self, installed):
        """None if it can be run. `installed` has the names of the distributions that pip need not fetch."""
        if self.name.startswith("ansible-test"):
            return "tests ansible-test"
        if reason := next((reason for prefix, reason in UNFIT.items() if self.tagged(prefix)), None):
            return reason
        if self.is_script and not any(STARTS_JOBS.search(_code(path)) for path in self._scripts()):
            return "starts no job"
        if missing := {name for each in (self, *self.setups) for name in each._requirements()} - installed:
            return f"needs the network to install {', '.join(sorted(missing))}"
        return None

    def _scripts(self):
        runme = _code(self.folder / "runme.sh")
        helpers = (path for path in self.folder.rglob("*.py") if path.name in runme)
        folders = [self.folder, *map(self.folder.with_name, self.tagged("needs/target/"))]
        return [*(path for folder in folders for path in folder.rglob("*.sh")), *helpers]

    def _requirements(self):
        """What it always installs. Whatever else it tries to fetch fails at once, on stock too."""
        lines = PIP_COMMAND.findall(_code(self.folder / "runme.sh"))
        lines += PIP_TASK.findall(_code(self.folder / "tasks" / "main.yml"))
        for line in lines:
            if "--ignore-installed" in line or "$" in line:
                yield "packages afresh"
            else:
                yield from (name.lower() for name in re.findall(r"""(?:^|\s)["']?([a-zA-Z][\w-]*)""", line))


def _targets(tree):
    folders = sorted((tree / "test" / "integration" / "targets").iterdir())
    return [Target(folder) for folder in folders if (folder / "aliases").exists()]


def controller_targets(tree):
    return {target.name: target for target in _targets(tree) if target.tests_controller}


def module_targets(tree):
    return {target.name: target for target in _targets(tree) if target.tests_module}
