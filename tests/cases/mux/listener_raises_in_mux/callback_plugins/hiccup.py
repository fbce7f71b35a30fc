"""Fault injection: in the mux, one of Mitogen's disconnect listeners raises, once."""

import ansible_mitogen.services as services
from ansible.plugins.callback import CallbackBase

original, raised = services.ContextService._on_context_disconnect, []


def once(self, context):
    original(self, context)
    if not raised:
        raised.append(True)
        raise KeyError("injected")


services.ContextService._on_context_disconnect = once


class CallbackModule(CallbackBase):
    CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "aggregate", "hiccup"
