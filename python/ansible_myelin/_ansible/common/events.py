"""What the parts listen for, so that none need know which of the others exist."""

import contextvars
from types import BuiltinMethodType, MethodDescriptorType, MethodType, MethodWrapperType
from typing import Any

from ansible_myelin._ansible.compat import features
from ansible_myelin._patching import Event, Function, Need, PatchSet, Process, around, replaces

# A plugin path was added, or a plugin or a library came, went or changed.
plugins_changed = Event()
# In the controller, given the strategy as a play or a batch begins, and None as it ends.
play_changed = Event()
# In the controller, when it starts to make variables for a different task.
next_task = Event()
# In the controller, before it forks a generation of workers. Given the variable manager and the batch's hosts.
before_forking = Event()
# In a new worker, before its first job.
after_forking = Event()
# In a job's scope, before anything else of it.
job_began = Event()
# In the controller, before it uses a plugin that is not thread-safe. Given the plugin's type and its safety.
controller_uses_plugin = Event()
# In the controller, before it imports a plugin that is not built in.
controller_imports_plugin = Event()
# In the controller, when work that a process does only once gives a warning.
controller_warned_on_first_use = Event()
# In a worker, when Ansible's caches of files change. Given the job that sees the change, or None for all jobs.
file_cache_changed = Event()
# In a job, given a host's variables that were made for an earlier one.
variables_reused = Event()
# In a job, before the first trusted plugin runs.
trusted_plugin_used = Event()
# In a forked job, given the variables that the controller has made for it.
job_has_variables = Event()
# In a job, before any plugin that is not built in and is given the job's variables themselves.
plugin_gets_variables = Event()
# Given a container that a template is about to call a method of, which may change it.
template_changes = Event()

# The host whose variables are being made, or "" for none; None outside `get_vars`.
variables_for: contextvars.ContextVar[str | None] = contextvars.ContextVar("myelin_variables_for", default=None)

# The attribute that marks a table of filters or tests to which a plugin has added an entry.
IS_EDITED = "_myelin_is_edited"

# The methods of dict, list and set that change nothing.
_READING = frozenset({"copy", "count", "get", "index", "items", "keys", "values"})
_METHODS = (BuiltinMethodType, MethodDescriptorType, MethodType, MethodWrapperType)
# What a template is given as it is, and not as a copy.
_UNCOPIED = set if features.HAS_DATA_TAGS else dict | list | set


class Events(PatchSet):
    name = "events"
    need = Need.EVERYTHING
    processes = Process.CONTROLLER | Process.WORKER

    @around("ansible.plugins.loader:PluginLoader._clear_caches", "Caches of plugins end with the loader's")
    def announce_new_plugins(self, clear: Function, loader: Any) -> None:
        clear(loader)
        plugins_changed()

    @around(features.PLUGIN_TABLE + ".__setitem__", "A plugin can put in a filter under a name that caches know")
    def note_edit(self, put: Function, table: Any, *args: Any) -> None:
        vars(table)[IS_EDITED] = True
        put(table, *args)

    @replaces("jinja2.runtime:Context.call", "A template such as `vars.x.append(1)` changes the variable itself")
    def announce_changes(self, call: Function) -> Function:
        def checked_call(context: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
            # As in `x.update(...)`, or in `dict.update(x, ...)`.
            if (kind := type(function)) in _METHODS:
                target = args[0] if kind is MethodDescriptorType and args else getattr(function, "__self__", None)
                if isinstance(target, _UNCOPIED) and function.__name__ not in _READING:
                    template_changes(target)
            return call(context, function, *args, **kwargs)

        return checked_call
