"""Loading a playbook with Ansible's own loader, as `--syntax-check` does, and then what it includes dynamically."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ansible import context
from ansible.errors import AnsibleError, AnsibleParserError
from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader
from ansible.playbook import Playbook
from ansible.playbook.block import Block
from ansible.playbook.handler import Handler
from ansible.playbook.helpers import load_list_of_tasks
from ansible.playbook.role_include import IncludeRole
from ansible.playbook.task_include import TaskInclude
from ansible.utils.collection_loader import AnsibleCollectionConfig
from ansible.utils.collection_loader import _collection_finder as collections
from ansible.utils.context_objects import CLIArgs
from ansible.vars.manager import VariableManager

from ansible_myelin._ansible.compat import features
from ansible_myelin._ansible.survey.scanning import YAML_SUFFIXES, Scanner, Use, files_in, shown


class Unloadable(Exception):
    """Ansible refuses the playbook. The message is Ansible's."""


class _Loader(DataLoader):
    """Has each file that Ansible loads scanned, and needs no vault password."""

    def __init__(self, scanner: Scanner) -> None:
        super().__init__()
        self._scanner = scanner

    def load_from_file(self, file_name: str, *args: Any, **kwargs: Any) -> Any:
        return None if self.leaves_out(file_name) else super().load_from_file(file_name, *args, **kwargs)

    def leaves_out(self, file_name: str) -> bool:
        """That a file is missing is for Ansible to say."""
        if not (path := Path(self.path_dwim(file_name))).exists():
            return False
        self._scanner.file(path)
        return path not in self._scanner.files

    def load(self, data: str, file_name: str = "<string>", *args: Any, **kwargs: Any) -> Any:
        try:
            return super().load(data, file_name, *args, **kwargs)
        except AnsibleParserError as error:
            # Its own message may quote the file.
            raise AnsibleParserError(f"{_place_of(error) or shown(file_name)} is not valid YAML") from None


def _place_of(error: Any) -> str:
    if features.HAS_DATA_TAGS:
        from ansible._internal._datatag._tags import Origin

        origin = error.obj if isinstance(error.obj, Origin) else Origin.get_tag(error.obj)
        file, line = (origin.path, origin.line_num) if origin else (None, None)
    else:
        file, line, _ = getattr(error.obj, "ansible_pos", (None, None, None))
    return f"{shown(file)}:{line or 1}" if file else ""


def _described(error: Any) -> str:
    """Without the lines of the file that Ansible would quote."""
    message, place = " ".join(str(error._message).split()), _place_of(error)
    return f"{place}: {message}" if place else message


def _is_template(value: object) -> bool:
    return "{" in str(value)


class Reader:
    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._loader = _Loader(scanner)
        self.plays = 0
        self.roles: set[Path] = set()
        # Of playbooks and roles, which may hold plugins.
        self.folders: dict[Path, None] = {}
        # The places of the dynamic includes that have been followed, and the folders that have been read whole.
        self._followed: set[object] = set()

    def playbook(self, name: str, extra_variables: list[str]) -> None:
        readable = [each for each in extra_variables if not (each[:1] == "@" and self._loader.leaves_out(each[1:]))]
        context.CLIARGS = CLIArgs({"extra_vars": readable})
        AnsibleCollectionConfig.playbook_paths = [os.path.dirname(os.path.abspath(name))]
        _, path, collection = collections._get_collection_playbook_path(name) or (None, name, None)
        AnsibleCollectionConfig.default_collection = collection or collections._get_collection_name_from_path(path)
        if not os.path.isfile(path):
            raise Unloadable(f"{path} {'is not a file' if os.path.exists(path) else 'does not exist'}")
        self._add_folder(os.path.dirname(path))
        try:
            self._variables = VariableManager(self._loader, InventoryManager(self._loader, parse=False))
            playbook = Playbook.load(path, self._variables, self._loader)
        except AnsibleError as error:
            raise Unloadable(_described(error)) from None
        except RecursionError:
            raise Unloadable("a file imports itself") from None
        for play in playbook.get_plays():
            self._loader.set_basedir(play._included_path or playbook._basedir)
            self._add_folder(self._loader.get_basedir())
            self._play(play)

    def _add_folder(self, name: str) -> None:
        if (folder := Path(os.path.abspath(name))) not in self.folders:
            self.folders[folder] = None
            self._scanner.folders(folder, ("group_vars", "host_vars", "templates"))

    def _play(self, play: Any) -> None:
        self.plays += 1
        is_default = "strategy" not in play.get_ds()
        self._note(Use("strategy", str(play.strategy)), "the default" if is_default else shown(play.get_path()))
        # This loads `vars_files`. One that is missing may be written in the run.
        with contextlib.suppress(AnsibleError):
            self._variables.get_vars(play=play)
        self._tasks(play, [*play.compile(), *play.handlers, *play.compile_roles_handlers()])
        for role in (each for named in play.roles for each in (named, *named.get_all_dependencies())):
            if (folder := Path(role._role_path)) not in self.roles:
                self.roles.add(folder)
                self._scanner.folders(folder, ("defaults", "vars", "templates"))
                if not role._role_collection:
                    self.folders[folder] = None

    def _tasks(self, play: Any, tasks: Iterable[Any]) -> None:
        for task in tasks:
            if isinstance(task, Block):
                self._tasks(play, [*task.block, *task.rescue, *task.always])
            elif not task.implicit:
                self._task(play, task)

    def _task(self, play: Any, task: Any) -> None:
        place = shown(task.get_path())
        for kind, name in (("lookup", task.loop_with), ("connection", task.connection), ("become", task.become_method)):
            self._note(Use(kind, str(name or "")), place)
        if not isinstance(task, TaskInclude):
            self._note(Use("action", str(task.action), tuple(map(str, task.collections or ()))), place)
        elif (place, str(task.args)) not in self._followed:
            self._followed.add((place, str(task.args)))
            try:
                (self._include_role if isinstance(task, IncludeRole) else self._include_tasks)(play, task, place)
            except AnsibleError as error:
                self._scanner.skipped.append(f"what {place} includes: {_described(error)}")

    def _include_role(self, play: Any, task: Any, place: str) -> None:
        if _is_template(task._role_name):
            self._scanner.skipped.append(f"what {place} names with a template")
            return
        written = task._from_files
        task._from_files = {key: name for key, name in written.items() if not _is_template(name)}
        blocks, handlers = task.get_block_list(play, self._variables, self._loader)
        self._tasks(play, [*blocks, *handlers])
        if task._from_files != written:
            self._whole_role(play, task, play.roles[-1], Path(task._role_path))

    def _include_tasks(self, play: Any, task: Any, place: str) -> None:
        if not _is_template(name := task.args["_raw_params"]):
            self._import(play, task, task._role, name)
        elif task._role:
            self._whole_role(play, task, task._role, Path(task._role._role_path))
        else:
            self._scanner.skipped.append(f"what {place} names with a template")

    def _whole_role(self, play: Any, task: Any, role: Any, folder: Path) -> None:
        """A template may name any of its files."""
        folder /= "handlers" if isinstance(task, Handler) else "tasks"
        if folder not in self._followed:
            self._followed.add(folder)
            for path in files_in(folder):
                if path.suffix in YAML_SUFFIXES and path not in self._scanner.files:
                    # No run may ever load a file that fails here. Its text has been scanned all the same.
                    with contextlib.suppress(AnsibleError, RecursionError):
                        self._import(play, task, role, str(path))

    def _import(self, play: Any, include: Any, role: Any, name: str) -> None:
        """Ansible finds the file for an import in the include's place."""
        tasks = load_list_of_tasks(
            [{"ansible.builtin.import_tasks": name}],
            play,
            block=include._parent,
            role=role,
            use_handlers=isinstance(include, Handler),
            variable_manager=self._variables,
            loader=self._loader,
        )
        self._tasks(play, tasks)

    def _note(self, use: Use, place: str) -> None:
        if _is_template(use.name):
            self._scanner.skipped.append(f"{place}, whose {use.kind} is a template")
        elif use.name:
            self._scanner.uses.setdefault(use, place)
