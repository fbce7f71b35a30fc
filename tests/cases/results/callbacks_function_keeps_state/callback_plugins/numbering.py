import itertools

from ansible.plugins.callback import CallbackBase
from jinja2.defaults import DEFAULT_NAMESPACE


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "numbering"

    def __init__(self):
        super().__init__()
        numbers = itertools.count(1)
        DEFAULT_NAMESPACE["next_number"] = lambda: next(numbers)
