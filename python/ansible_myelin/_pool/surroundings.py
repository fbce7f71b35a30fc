"""What any code can change for a whole process."""

import os

from ansible_myelin import _native


class Surroundings:
    """The environment, the working directory and the umask, which any code can change for everyone."""

    def __init__(self) -> None:
        self._environ = os.environ
        # A view of os.environ that needs no decoding.
        self._variables = _native.Snapshot(vars(os.environ)["_data"])
        self._values = dict(os.environb)
        self._directory = _directory()
        self._umask = _umask()

    def unchanged(self, *, threads_running: bool = False) -> bool:
        return (
            os.environ is self._environ
            and (self._variables.unchanged() or dict(os.environb) == self._values)
            and _directory() == self._directory
            # Reading the umask means setting it for a moment.
            and (threads_running or _umask() == self._umask)
        )


def _directory() -> str | None:
    try:
        return os.getcwd()
    except OSError:
        return None


def _umask() -> int:
    mask = os.umask(0o077)
    os.umask(mask)
    return mask
