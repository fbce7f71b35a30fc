"""The setting `transport`: offering each connection's work to Mitogen. Nothing of Mitogen is imported until then."""

import importlib
import json
import os
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.utils.display import Display

from ansible_myelin import _settings
from ansible_myelin._insight import transports
from ansible_myelin._insight.transports import MITOGEN, STOCK, Cause
from ansible_myelin._mitogen import safe
from ansible_myelin._patching import Function, Need, PatchSet, Process, around, on_instance
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.companions import CompanionWanted, companions

if TYPE_CHECKING:
    from ansible_myelin._mitogen.worker.muxes import Muxes
    from ansible_myelin._mitogen.worker.route import Route

VARIABLE = "myelin_transport"
_ACTION = "ansible.plugins.action:ActionBase."
_CONNECTION = "ansible.plugins.connection:ConnectionBase."
_SSH = "ansible.plugins.connection.ssh:Connection."
# The attributes of a connection that say whether its job has asked for Mitogen, and hold its route once it has one.
_WANTED, _ROUTE = "_myelin_wants_mitogen", "_myelin_route"


def _route_of(connection: Any) -> "Route | None":
    route: Route | None = vars(connection).get(_ROUTE)
    return route


class Carrying(PatchSet):
    """Gives a connection's commands and files to its route."""

    name = "carrying"
    need = Need.TRANSPORT
    processes = Process.WORKER
    uses = ("ansible.plugins.connection.ssh:_handle_error(remaining_retries, command, return_tuple, no_log, host)",)
    relies_on = (
        *(_ACTION + name for name in ("_execute_module", "_low_level_execute_command", "_configure_module")),
        *(_ACTION + name for name in ("_make_tmp_path", "_remove_tmp_path", "_remote_expand_user", "_fixup_perms2")),
        *(_SSH + name for name in ("exec_command", "put_file", "_bare_run", "_examine_output")),
        "ansible.plugins.connection.ssh:_ssh_retry",
        "ansible.plugins.become.su:BecomeModule.check_password_prompt",
        # The wrapper, which is the one or the other.
        "ansible.executor.module_common:ANSIBALLZ_TEMPLATE",
        "ansible._internal._ansiballz._wrapper:_ansiballz_main",
    )

    def add_to(self, connection: Any) -> None:
        for method in (self.executing, self.putting, self.fetching, self.closing):
            self.apply(method, connection, connection)

    @on_instance(_CONNECTION + "exec_command", "Mitogen carries modules, and the commands for their temporary files")
    def executing(self, execute: Function, connection: Any) -> Function:
        def execute_either(cmd: Any, in_data: Any = None, sudoable: bool = True) -> Any:
            route = _route_of(connection)
            return route.execute(execute, cmd, in_data, sudoable) if route else execute(cmd, in_data, sudoable)

        return execute_either

    @on_instance(_CONNECTION + "put_file", "Mitogen carries small files")
    def putting(self, put: Function, connection: Any) -> Function:
        def put_either(in_path: Any, out_path: Any) -> Any:
            return route.put(put, in_path, out_path) if (route := _route_of(connection)) else put(in_path, out_path)

        return put_either

    @on_instance(_CONNECTION + "fetch_file", "A fetch is counted as stock's")
    def fetching(self, fetch: Function, connection: Any) -> Function:
        def fetch_by_stock(*args: Any, **kwargs: Any) -> Any:
            if route := _route_of(connection):
                route.leave_file_to_stock()
            return fetch(*args, **kwargs)

        return fetch_by_stock

    @on_instance(_CONNECTION + "close", "Nothing that was put off is left undone")
    def closing(self, close: Function, connection: Any) -> Function:
        def catch_up_and_close() -> Any:
            if route := _route_of(connection):
                route.catch_up()
            return close()

        return catch_up_and_close


class Transport(PatchSet):
    """Finds out which jobs want Mitogen, and starts it for them."""

    name = "transport"
    need = Need.EVERYTHING
    processes = Process.CONTROLLER | Process.WORKER

    def __init__(self, settings: _settings.Settings, start_muxes: Callable[[], list[str] | str]) -> None:
        """`start_muxes` gives their paths, or why there are none."""
        self._settings, self._start_muxes = settings, start_muxes
        # For workers that were forked before the muxes were.
        self._file = os.path.join(constants.DEFAULT_LOCAL_TMP, f"myelin-muxes-{os.getpid()}")
        self._paths: list[str] | None = None
        self._muxes: Muxes | None = None
        self._lock = threading.Lock()
        companions.on_wanted = self._start

    # In the controller.

    def prepare_play(self) -> None:
        if self._paths and (muxes := self._find_muxes()):
            muxes.tell_all("make_room")
        elif self._settings.transport == MITOGEN:
            self._start()

    def _start(self) -> None:
        if self._paths is not None:
            return
        started: list[str] | str
        if path := safe.hidden_plugin():
            started = f"{path} takes the place of a built-in plugin. Rename it, or set: transport = stock"
        elif problem := Carrying.problem() or Carrying.conflict():
            started = f"{problem}. Upgrade Myelin, or remove that change."
        else:
            started = self._start_muxes()
        if isinstance(started, str):
            if self._settings.required:
                raise AnsibleError(f"Myelin is required, but cannot use Mitogen's transport: {started}")
            Display().warning(f"Myelin uses stock's transport, because {started}")
        else:
            # Here, or each fork would import it.
            importlib.import_module("ansible_myelin._mitogen.worker.route")
        self._paths = [] if isinstance(started, str) else started
        with open(self._file + ".new", "w") as file:
            json.dump(self._paths, file)
        os.rename(file.name, self._file)

    @around(_CONNECTION + "__init__", "Any connection may be reset, whichever transport its job has")
    def watch_reset(self, initialise: Function, connection: Any, *args: Any, **kwargs: Any) -> None:
        initialise(connection, *args, **kwargs)
        if self._paths:
            self.apply(self.resetting, connection, connection)

    @on_instance(_CONNECTION + "reset", "A reset ends Mitogen's connection too")
    def resetting(self, reset: Function, connection: Any) -> Function:
        def reset_both() -> Any:
            if safe.kind_of(connection) and (route := _route_of(connection) or self._new_route(connection)):
                route.retire()
            return reset()

        return reset_both

    # In a worker.

    def _find_muxes(self) -> "Muxes | None":
        if self._paths is None:
            # Only a variable has asked for Mitogen. The controller answers, or ends the run and this worker.
            if not os.path.exists(self._file):
                Display()._final_q.put(CompanionWanted())
            while not os.path.exists(self._file):
                time.sleep(0.01)
            with open(self._file) as file:
                self._paths = json.load(file)
        if self._paths and self._muxes is None:
            with self._lock:
                from ansible_myelin._mitogen.worker.muxes import Muxes

                self._muxes = self._muxes or Muxes(self._paths)
        return self._muxes

    def _new_route(self, connection: Any) -> "Route | None":
        if (muxes := self._find_muxes()) is None:
            return None
        from ansible_myelin._mitogen.worker.route import Route

        return Route(connection, muxes)

    def _wanted(self, variables: Any, templar: Any) -> str:
        value = templar.template(variables[VARIABLE]) if VARIABLE in variables else None
        text = "" if value is None else str(value).strip()
        try:
            return _settings.DECLARED["transport"].parse(text) if text else self._settings.transport
        except ValueError as advice:
            raise AnsibleError(f"The variable {VARIABLE} cannot be {text!r}. {advice}") from None

    @around(
        "ansible.executor.task_executor:TaskExecutor._set_connection_options(variables, templar)",
        "The variables that choose a connection's options choose its transport",
    )
    def choose(self, set_options: Function, executor: Any, variables: Any, templar: Any) -> Any:
        own = vars(executor._connection)
        # A loop keeps its connection, and sets the options again for each item.
        if route := own.get(_ROUTE):
            route.catch_up()
            own[_ROUTE] = None
        names = set_options(executor, variables, templar)
        own[_WANTED] = bool(scopes.current()) and self._wanted(variables, templar) == MITOGEN
        return names

    def _route(self, action: Any) -> "Route | Cause | None":
        """None if the job has not asked for one."""
        own = getattr(action._connection, "__dict__", {})
        if not (own.get(_WANTED) and scopes.current()):
            return None
        if route := _route_of(action._connection):
            return route
        objection = safe.objection_to_job(action)
        if objection or not (route := self._new_route(action._connection)):
            return objection or Cause.UNAVAILABLE
        if _ROUTE not in own:
            Carrying().add_to(action._connection)
        own[_ROUTE] = route
        return route

    @around(_ACTION + "_configure_module", "A route is told of each module that has been built")
    def offer_module(self, configure: Function, action: Any, *args: Any, **kwargs: Any) -> Any:
        if (route := self._route(action)) is None or isinstance(route, Cause):
            return configure(action, *args, **kwargs)
        use = scopes.required().note(transports.Use)
        before = use.transport
        built = configure(action, *args, **kwargs)
        # The search for Python is stock's in any case, and does not count against the job.
        use.transport = before
        shebang, script = built[1:3] if len(built) == 4 else (built[0].shebang, built[0].b_module_data)
        route.expect(script or b"", str(shebang), str(built[-1]))
        return built

    @around(_ACTION + "_low_level_execute_command", "A job gets its route, or is counted as stock's")
    def execute_command(self, execute: Function, action: Any, *args: Any, **kwargs: Any) -> Any:
        if scopes.current():
            if isinstance(route := self._route(action), Cause):
                transports.note(route)
            elif route is None:
                transports.note(STOCK)
        return execute(action, *args, **kwargs)
