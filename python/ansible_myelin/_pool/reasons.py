"""Why a job left the kept workers, or why workers were replaced. The report has the names, and the summary the text."""

import enum


class Reason(enum.Enum):
    PROCESS_MODEL = "process_model = forking"
    UNVETTED_PLUGIN = "an unvetted plugin"
    WRAPPED_WORKER = "another tool has patched Ansible"
    UPSTREAM_CHANGED = "Ansible's code is not as Myelin knows it"
    DEBUGGER = "the debugger"
    DEBUG_OUTPUT = "ANSIBLE_DEBUG logs each read of a variable"
    VARIABLES_TOUCHED = "the job's variables were changed after they were made"
    VARIABLES_FAILED = "the job's variables have an error"
    SESSION_ISOLATION = "a variable sets the worker's session"
    UNPICKLABLE = "a value cannot be pickled"
    NO_JOURNAL = "the journal cannot be written"
    SHARED_VALUE_CHANGED = "a variable was changed in place"
    PROCESS_CHANGED = "the environment, directory or umask changed"
    LEFTOVERS = "a job left a thread, a process, descriptors or exit handlers"
    LOADING_WARNED = "a plugin or a host pattern warns on first use"
    TIMEOUT = "a timeout"
    JOB_CRASHED = "a job or its clean-up raised an exception"
    SETTINGS_CHANGED = "settings or extra variables changed"
    INVENTORY_CHANGED = "the inventory changed"
    CODE_CHANGED = "plugins or libraries changed"
    NEW_STRATEGY = "another strategy or run began"
    LARGE_DATA = "a fork is cheaper than sending the new data"
    MEMORY = "memory"
    LIMIT = "a limit on open files, processes, memory or CPU time"
    IDLE = "a worker was idle"
    DIED = "a worker died"

    @property
    def key(self) -> str:
        return self.name.lower()
