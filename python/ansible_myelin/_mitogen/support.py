"""Whether Myelin can run with the installed Mitogen. Nothing here changes it."""

import functools

from ansible_myelin import _seams

# The oldest release of the 0.3 series that has been tested.
OLDEST = (0, 3, 54)

_SEAMS = (
    "ansible_mitogen.process:get_classic_worker_model",
    "ansible_mitogen.process:common_setup(enable_affinity, _init_logging)",
    "ansible_mitogen.process:_setup_responder(responder)",
    "ansible_mitogen.affinity:Policy",
    "ansible_mitogen.connection:Connection._connect_stack(stack)",
    "ansible_mitogen.connection:Connection._put_connection",
    "ansible_mitogen.planner:_get_planner(invocation, source)",
    "ansible_mitogen.planner:_propagate_deps(invocation, planner, context)",
    "ansible_mitogen.services:ContextService._shutdown_unlocked(context)",
    "ansible_mitogen.services:ContextService._update_lru_unlocked(new_context, spec, via)",
    "ansible_mitogen.services:ContextService._connect(key, spec, via)",
    "ansible_mitogen.services:ContextService._forget_context_unlocked(context)",
    "ansible_mitogen.services:ContextService._on_context_disconnect",
    "mitogen.core:listen(obj, name, func)",
    "mitogen.core:Message.ENC_BIN",
    "mitogen.core:Router._async_route(msg, in_stream)",
    "mitogen.core:Router._invoke(msg, stream)",
    "mitogen.core:MitogenProtocol._send(msg)",
    "mitogen.parent:RouteMonitor.notice_stream(stream)",
    "mitogen.select:Select.add(recv)",
    "mitogen.service:FileService._schedule_pending_unlocked(state)",
    "mitogen.service:FileService.window_size_bytes",
)


@functools.cache
def problem() -> str | None:
    """Why Myelin must stand down in Mitogen's plays, and what to do about it."""
    import mitogen
    import mitogen.core

    release = mitogen.__version__
    version = ".".join(map(str, release))
    if release[:2] != OLDEST[:2] or release[:3] < OLDEST:
        oldest = ".".join(map(str, OLDEST))
        return (
            f"it is tested with Mitogen {oldest} and later 0.3 releases, and this is {version}. Install one of those."
        )
    broken = _seams.first_broken(_SEAMS)
    if broken is None and mitogen.core.Message.HEADER_FMT != ">hLLLLLL":
        broken = "its messages have another header"
    return broken and f"Mitogen {version} is not as expected: {broken}. Reinstall it, or remove whatever patches it."
