import logging
import logging.handlers

from ansible_myelin import Listener, Spawner
from tests.native.processes import PATIENCE, isolated


@isolated
def test_rusts_records_reach_logging_at_the_level_set_after_import():
    logger, handler = logging.getLogger("ansible_myelin"), logging.handlers.BufferingHandler(100)
    logger.addHandler(handler)
    Spawner().spawn(lambda: None).wait(PATIENCE)
    assert not handler.buffer

    logger.setLevel(logging.DEBUG)
    child, listener = Spawner().spawn(lambda: None), Listener()
    assert [(record.levelname, record.getMessage()) for record in handler.buffer] == [
        ("DEBUG", f"started process {child.pid}"),
        ("DEBUG", f"listening on {listener.path}"),
    ]
    assert all(record.pathname.endswith(".rs") for record in handler.buffer)
