"""Arguments that can be read only once, such as `--vault-password-file <(...)`, which every run has to get."""

import contextlib
import os
import re
import subprocess
import threading


class Streams:
    def __init__(self, arguments: list[str]) -> None:
        text = "\n".join(arguments)
        named = {int(number) for number in re.findall(r"(?m)/(?:dev|proc/self)/fd/(\d+)$", text)}
        if re.search(r"(?m)(^|=)-$|/dev/stdin$", text):
            named.add(0)
        self._named = {number for number in named if os.path.exists(f"/dev/fd/{number}")}
        # In memory, since one may be a password.
        self._contents: dict[int, bytes] = {}

    @property
    def stdin(self) -> int | None:
        return None if 0 in self._named or os.isatty(0) else subprocess.DEVNULL

    def refill(self) -> set[int]:
        """Put a new pipe with the same contents in the place of each, and give those that a run has to inherit."""
        for number in self._named:
            if number not in self._contents:
                with open(number, "rb", closefd=False) as source:
                    self._contents[number] = source.read()
            reading, writing = os.pipe()
            os.dup2(reading, number)
            os.close(reading)
            threading.Thread(target=_feed, args=(writing, self._contents[number]), daemon=True).start()
        return self._named - {0}


def _feed(descriptor: int, contents: bytes) -> None:
    with contextlib.suppress(BrokenPipeError), open(descriptor, "wb") as pipe:
        pipe.write(contents)
