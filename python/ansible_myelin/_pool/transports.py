"""How a job reached its target."""

import enum

STOCK = "stock"
MITOGEN = "mitogen"


class Fallback(enum.Enum):
    """Why a job that asked for Mitogen's transport took stock's. The report has the key, and the summary the text."""

    UNAVAILABLE = "Mitogen is missing or untested"
    CONNECTION = "the connection or one of its options is not listed"
    SHELL = "the shell is not a POSIX one"
    TERMINAL = "ssh is told to make a terminal"
    BECOME = "the become method, its program or its flags are not listed"
    KEEP_REMOTE_FILES = "remote files are kept"
    PIPELINING = "the play or the task turns pipelining off"
    ASYNC = "async"
    RECONNECTS = "reboot or wait_for_connection"
    COMMAND = "raw, script or an action's own command"
    MODULE = "the module is not a Python one that Ansible wraps"
    INTERPRETER = "the interpreter is not a plain path to Python"
    FILE = "a file was fetched, or is large"
    CANNOT_START = "Mitogen cannot start on the host"
    CANNOT_BECOME = "Python cannot be kept running for that user and environment"
    CANNOT_SERVE = "the mux or the kept Python could not take it"
    NOT_REACHED = "stock's connection or become failed first"

    @property
    def key(self) -> str:
        return self.name.lower()


class CompanionWanted:
    """A worker's message: the controller should call `companions.on_wanted`."""
