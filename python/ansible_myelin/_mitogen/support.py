"""Whether Myelin can run with the installed Mitogen. Nothing here changes it."""

import functools
import importlib.util

from ansible_myelin._patching import targets

# The oldest release of the 0.3 series that has been tested.
OLDEST = (0, 3, 36)
INSTALL = "pip install --upgrade 'ansible-myelin[mitogen]'"

# Used by the rest of the adapter. Each set of patches has its own list too.
_NEEDED = (
    "ansible_mitogen.process:common_setup(enable_affinity, _init_logging)",
    "ansible_mitogen.process:_setup_responder(responder)",
    "ansible_mitogen.affinity:Policy",
    "ansible_mitogen.connection:Connection._put_connection",
    "ansible_mitogen.planner:_get_planner(invocation, source)",
    "ansible_mitogen.planner:_propagate_deps(invocation, planner, context)",
    "ansible_mitogen.services:ContextService._shutdown_unlocked(context)",
    "ansible_mitogen.services:ContextService._update_lru_unlocked(new_context, spec, via)",
    "ansible_mitogen.services:ContextService._connect(key, spec, via)",
    "ansible_mitogen.services:ContextService._forget_context_unlocked(context)",
    "ansible_mitogen.services:ContextService._on_context_disconnect",
    "mitogen.core:Message.HEADER_MAGIC",
    "mitogen.core:Router._async_route(msg, in_stream)",
    "mitogen.core:Router._invoke(msg, stream)",
    "mitogen.core:MitogenProtocol._send(msg)",
    "mitogen.parent:RouteMonitor.notice_stream(stream)",
    "mitogen.service:FileService._schedule_pending_unlocked(state)",
    "mitogen.service:FileService.window_size_bytes",
)
_NEEDED_BY_TRANSPORT = (
    "mitogen.parent:Router._connect(klass)",
    "mitogen.parent:Connection.get_python_argv",
    "mitogen.parent:Connection.get_boot_command",
)


@functools.cache
def problem() -> str | None:
    """Why Myelin must stand down in Mitogen's plays, and what to do about it."""
    import mitogen

    release = mitogen.__version__
    version = ".".join(map(str, release))
    if release[:2] != OLDEST[:2] or release[:3] < OLDEST:
        oldest = ".".join(map(str, OLDEST))
        return (
            f"it is tested with Mitogen {oldest} and later 0.3 releases, and this is {version}. Install one of those."
        )
    if (broken := targets.first_missing(_NEEDED)) is None:
        from ansible_myelin._mitogen import model

        broken = next(filter(None, (kind.problem() for kind in model.ESSENTIAL)), None)
    return broken and f"Mitogen {version} is not as expected: {broken}. Upgrade Myelin, or remove whatever patches it."


def problem_of_transport() -> str | None:
    """Why `transport = mitogen` cannot be used."""
    if not all(map(importlib.util.find_spec, ("mitogen", "ansible_mitogen"))):
        return "Mitogen is not installed."
    missing = None if problem() else targets.first_missing(_NEEDED_BY_TRANSPORT)
    return f"{missing}." if missing else problem()
