"""Work that Ansible repeats for every job, done once.

Each module is one optimisation that can be deleted on its own. It says what makes its cache stale, lists its
`SEAMS`, and is left out where one of them does not hold.
"""

import logging

from ansible_myelin import _seams
from ansible_myelin._ansible.speed import (
    callers,
    deferral,
    events,
    facts,
    fields,
    host_lists,
    includes,
    options,
    plain_values,
    plugin_lookup,
    tags,
    templates,
    vars_files,
    warmth,
)

_UNITS = (
    fields,
    plain_values,
    templates,
    callers,
    plugin_lookup,
    options,
    facts,
    tags,
    host_lists,
    includes,
    vars_files,
    warmth,
    deferral,
)


def install() -> None:
    events.install()
    for unit in _UNITS:
        if broken := _seams.first_broken(unit.SEAMS):
            logging.getLogger(__name__).debug("%s is off: %s", unit.__name__, broken)
        else:
            unit.install()
