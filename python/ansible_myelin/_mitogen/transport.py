"""The setting `transport`: offering each connection's work to Mitogen. Nothing of Mitogen is imported until then."""

import functools
import json
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.utils.display import Display

from ansible_myelin import _settings
from ansible_myelin._mitogen import safe
from ansible_myelin._patching import Function, Need, PatchSet, Process, around, on_instance
from ansible_myelin._pool import scope as scopes
from ansible_myelin._pool.companions import companions
from ansible_myelin._pool.transports import MITOGEN, STOCK, CompanionWanted, Fallback

if TYPE_CHECKING:
    from ansible_myelin._mitogen.worker.logins import Muxes
    from ansible_myelin._mitogen.worker.route import Route

VARIABLE = "myelin_transport"
_ACTION = "ansible.plugins.action:ActionBase."
_CONNECTION = "ansible.plugins.connection:ConnectionBase."
# The attribute of a connection that has asked for Mitogen.
_STATE = "_myelin_transport"


@dataclass
class _State:
    route: "Route | None" = None
    # Why the module that is being run is left to stock.
    objection: Fallback | None = None
    is_executing = False
    is_building = False
    stock_pipelines = False
    has_retired = False


def _state_of(action: Any) -> _State | None:
    return getattr(action._connection, "__dict__", {}).get(_STATE) if scopes.current() else None


class Transport(PatchSet):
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
        started = self._start_muxes()
        if isinstance(started, str):
            if self._settings.required:
                raise AnsibleError(f"Myelin is required, but cannot use Mitogen's transport: {started}")
            Display().warning(f"Myelin uses stock's transport, because {started}")
        self._paths = [] if isinstance(started, str) else started
        with open(self._file + ".new", "w") as file:
            json.dump(self._paths, file)
        os.rename(file.name, self._file)

    @around(_CONNECTION + "__init__", "`meta: reset_connection` ends Mitogen's connection too")
    def watch_reset(self, initialise: Function, connection: Any, *args: Any, **kwargs: Any) -> None:
        initialise(connection, *args, **kwargs)
        if self._paths and scopes.current() is None:
            self.apply(self.resetting, connection, connection)

    @on_instance(_CONNECTION + "reset", "A reset ends Mitogen's connection too")
    def resetting(self, reset: Function, connection: Any) -> Function:
        def reset_both() -> Any:
            _catch_up(connection)
            if safe.kind_of(connection) and (route := self._new_route(connection)):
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
                from ansible_myelin._mitogen.worker.logins import Muxes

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
        names = set_options(executor, variables, templar)
        connection = executor._connection
        # A loop keeps its connection, and sets the options again for each item.
        _catch_up(connection)
        is_wrapped = _STATE in vars(connection)
        if scopes.current() and self._wanted(variables, templar) == MITOGEN:
            vars(connection)[_STATE] = _State()
            if not is_wrapped and (kind := safe.kind_of(connection)):
                self.apply(self.executing, connection, connection)
                for method in (self.resetting, self.putting, self.fetching, self.closing) if kind != "local" else ():
                    self.apply(method, connection, connection)
        elif is_wrapped:
            vars(connection)[_STATE] = None
        return names

    def _route(self, action: Any, state: _State) -> "Route | Fallback":
        """The route, if the job as a whole may take it."""
        objection = safe.objection_to_job(action)
        if objection not in (Fallback.CONNECTION, Fallback.SHELL):
            state.route = state.route or self._new_route(action._connection)
            if state.route and not state.route.is_ssh and state.route.command is None:
                return Fallback.CONNECTION
        if objection is Fallback.RECONNECTS and state.route and not state.has_retired:
            state.has_retired = True
            state.route.retire()
        return objection or state.objection or state.route or Fallback.UNAVAILABLE

    @around(_ACTION + "_execute_module(wrap_async)", "A module that Mitogen has not begun is left to stock")
    def execute_module(self, execute: Function, action: Any, *args: Any, **kwargs: Any) -> Any:
        if (state := _state_of(action)) is None:
            return execute(action, *args, **kwargs)
        state.objection = Fallback.ASYNC if kwargs.get("wrap_async") or any(args[6:7]) else None
        state.is_executing = True
        try:
            if isinstance(self._route(action, state), Fallback):
                return execute(action, *args, **kwargs)
            from ansible_myelin._mitogen.worker.route import UseStock

            try:
                return execute(action, *args, **kwargs)
            except UseStock as refusal:
                state.objection = refusal.why
            return execute(action, *args, **kwargs)
        finally:
            state.objection, state.is_executing = None, False
            if state.route:
                state.route.module = None

    @around(_ACTION + "_configure_module", "Mitogen is offered each module that has been built")
    def offer_module(self, configure: Function, action: Any, *args: Any, **kwargs: Any) -> Any:
        if (state := _state_of(action)) is None:
            return configure(action, *args, **kwargs)
        state.is_building = True
        try:
            built = configure(action, *args, **kwargs)
        finally:
            state.is_building = False
        # An action that builds a module for itself could not be started again on stock's path.
        if state.is_executing and not isinstance(route := self._route(action, state), Fallback):
            shebang, script = built[1:3] if len(built) == 4 else (built[0].shebang, built[0].b_module_data)
            route.module = None
            state.stock_pipelines = action._is_pipelining_enabled("new")
            if not state.stock_pipelines and safe.turns_pipelining_off(action._task):
                state.objection = Fallback.PIPELINING
            else:
                state.objection = route.take_module(script, shebang, str(built[-1]))
        return built

    @around(_ACTION + "_make_tmp_path", "Where temporary folders go is asked once for each connection")
    def make_folder(self, make: Function, action: Any, *args: Any, **kwargs: Any) -> Any:
        if (state := _state_of(action)) is None or isinstance(route := self._route(action, state), Fallback):
            return make(action, *args, **kwargs)
        # A container may have been paused since the last folder was made, so nothing is put off there.
        route.housekeeper.is_making_folder = route.is_ssh
        try:
            return make(action, *args, **kwargs)
        finally:
            route.housekeeper.is_making_folder = False

    @around(_ACTION + "_is_pipelining_enabled", "A module that Mitogen runs is never copied to the target")
    def pipelines(self, is_enabled: Function, action: Any, *args: Any, **kwargs: Any) -> Any:
        state = _state_of(action)
        return bool(state and state.route and state.route.module) or is_enabled(action, *args, **kwargs)

    @around(_ACTION + "_low_level_execute_command(cmd, sudoable, in_data)", "Listed commands go by Mitogen")
    def execute_command(self, execute: Function, action: Any, cmd: Any, *args: Any, **kwargs: Any) -> Any:
        if (scope := scopes.current()) is None or (state := _state_of(action)) is None:
            if scope:
                scope.transport = scope.transport or STOCK
                if self._paths and safe.kind_of(action._connection) and (own := self._new_route(action._connection)):
                    own.make_way()
            return execute(action, cmd, *args, **kwargs)
        route = self._route(action, state)
        if isinstance(route, Fallback):
            scope.note_fallback(route)
        elif route.module and kwargs.get("in_data") is route.module.script:
            return route.run_module(str(cmd), state.stock_pipelines, functools.partial(execute, action))
        elif not args and kwargs.get("sudoable") is False and _is_housekeeping(cmd, kwargs):
            route.carrier = functools.partial(route.keep_house, str(cmd))
            return execute(action, cmd, **kwargs)
        elif state.is_building:
            # The search for Python, without which Mitogen cannot start.
            return execute(action, cmd, *args, **kwargs)
        else:
            scope.note_fallback(Fallback.COMMAND)
        if state.route and route is not Fallback.RECONNECTS:
            state.route.make_way()
        return execute(action, cmd, *args, **kwargs)

    @on_instance(_CONNECTION + "exec_command", "Mitogen carries the command that it has been promised")
    def executing(self, execute: Function, connection: Any) -> Function:
        def execute_either(cmd: Any, *args: Any, **kwargs: Any) -> Any:
            state = vars(connection)[_STATE]
            by_stock = functools.partial(execute, cmd, *args, **kwargs)
            if not (state and state.route and state.route.carrier):
                _catch_up(connection)
                return by_stock()
            carrier, state.route.carrier = state.route.carrier, None
            return carrier(by_stock, str(cmd))

        return execute_either

    @on_instance(_CONNECTION + "put_file", "Mitogen carries small files")
    def putting(self, put: Function, connection: Any) -> Function:
        def put_either(in_path: Any, out_path: Any) -> Any:
            state = vars(connection)[_STATE]
            is_on_route = state and state.route and not state.objection and not scopes.required().has_fallen_back
            if is_on_route and state.route.put(in_path, out_path, put):
                return 0, b"", b""
            _catch_up(connection)
            return put(in_path, out_path)

        return put_either

    @on_instance(_CONNECTION + "fetch_file", "A fetch is counted as stock's")
    def fetching(self, fetch: Function, connection: Any) -> Function:
        def fetch_by_stock(*args: Any, **kwargs: Any) -> Any:
            if vars(connection)[_STATE]:
                scopes.required().note_fallback(Fallback.FILE)
            _catch_up(connection)
            return fetch(*args, **kwargs)

        return fetch_by_stock

    @on_instance(_CONNECTION + "close", "Nothing that was put off is left undone")
    def closing(self, close: Function, connection: Any) -> Function:
        def catch_up_and_close() -> Any:
            _catch_up(connection)
            return close()

        return catch_up_and_close


def _catch_up(connection: Any) -> None:
    if (state := vars(connection).get(_STATE)) and state.route:
        state.route.catch_up()


def _is_housekeeping(cmd: Any, options: dict[str, Any]) -> bool:
    return not any(options.values()) and isinstance(cmd, str) and safe.is_housekeeping(cmd)
