"""Writing to a path that other runs, nested or simultaneous, have been given too."""

import errno
import fcntl
import os
import stat
import time

# Writing a report takes a moment, so a lock that lasts longer is not another run's.
_PATIENCE_SECONDS = 2.0


def claim(path: str) -> int | None:
    """A descriptor of the emptied file, or None if another process has it. It is ours until that is closed."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NONBLOCK, 0o666)
    try:
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            if not _lock(descriptor):
                os.close(descriptor)
                return None
            os.ftruncate(descriptor, 0)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def _lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        # A file system without locks still serves one run at a time.
        if error.errno not in (errno.ENOLCK, errno.ENOTSUP, errno.ENOSYS):
            raise
    return True


def replace_text(path: str, text: str) -> None:
    """In place, since the path may be a device, a link or a file that is mounted into a container."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while (descriptor := claim(path)) is None:
        if time.monotonic() > deadline:
            raise OSError("another process has locked it")
        time.sleep(0.01)
    with open(descriptor, "w", encoding="utf-8") as file:
        os.set_blocking(descriptor, True)
        file.write(text)
