"""Progress and questions, on stderr."""

import collections
import getpass
import shutil
import sys
import time

from ansible_myelin._insight.names import printable

_SECONDS_BETWEEN_LINES = 30


class Terminal:
    def __init__(self) -> None:
        self._is_tty = sys.stderr.isatty()
        self._has_progress = False
        self._last_progress = time.monotonic()
        self._answers: dict[tuple[str, int], str | None] = {}
        self._asked: collections.Counter[str] = collections.Counter()

    def say(self, text: str) -> None:
        self._clear()
        print(printable(text), file=sys.stderr, flush=True)
        self._last_progress = time.monotonic()

    def progress(self, text: str) -> None:
        """One line that is rewritten, or in a log a new line now and then."""
        waited = time.monotonic() - self._last_progress
        if not self._is_tty:
            if waited > _SECONDS_BETWEEN_LINES:
                self.say(text)
        elif waited > 0.1:
            self._clear()
            print(printable(text)[: shutil.get_terminal_size().columns - 1], end="", file=sys.stderr, flush=True)
            self._has_progress, self._last_progress = True, time.monotonic()

    def _clear(self) -> None:
        if self._has_progress:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
            self._has_progress = False

    def begin_run(self) -> None:
        self._asked.clear()

    def answer(self, prompt: str, is_private: bool, is_reused: bool) -> str | None:
        """Each run gets the answers that the first one got. None means that input has ended."""
        self._asked[prompt] += 1
        question = (prompt, self._asked[prompt])
        if not is_reused or question not in self._answers:
            self._answers[question] = self._ask("\n".join(map(printable, prompt.split("\n"))), is_private)
        return self._answers[question]

    def _ask(self, prompt: str, is_private: bool) -> str | None:
        self._clear()
        try:
            if is_private:
                return getpass.getpass(prompt)
            print(prompt, end="", file=sys.stderr, flush=True)
            return input()
        except EOFError:
            return None
