"""Running Ansible's wrapper in this process, as Python would if it had been given it on its input."""

from __future__ import annotations

import atexit
import functools
import os
import sys
from types import CodeType, ModuleType
from typing import Any, NamedTuple, NoReturn


class Module(NamedTuple):
    wrapper: bytes
    # What the worker took out of the wrapper's text.
    library: bytes
    values: list[bytes]
    is_plain: bool


@functools.lru_cache(maxsize=256)
def compiled(wrapper: bytes) -> CodeType:
    return compile(wrapper, "<stdin>", "exec", dont_inherit=True)


def run(module: Module) -> Any:
    """Gives what Python would exit with."""
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__file__="<stdin>", _myelin_library=module.library, _myelin_values=module.values)
    sys.argv[:] = [""]
    try:
        exec(compiled(module.wrapper), vars(main))
    except SystemExit as ending:
        return ending.code
    except BaseException as error:
        # Without this frame.
        trace = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        # Python would end by SIGINT, which the shell reports so.
        return 130 if isinstance(error, KeyboardInterrupt) else 1
    return 0


def run_and_exit(module: Module) -> NoReturn:
    code = run(module)
    if module.is_plain and isinstance(code, int):
        # It has no threads and no open files, so taking Python apart would only take time.
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(code)
    sys.exit(code)
