import os
import time

import pytest

from ansible_myelin._insight import tally


@pytest.mark.parametrize(("own", "children", "pace"), [(1, 9, "targets"), (9, 1, "controller"), (2, 36, "controller")])
def test_pace_over_ten_seconds_on_four_cores(monkeypatch, own, children, pace):
    with monkeypatch.context() as patch:
        patch.setattr(tally.limits, "cpu_count", lambda: 4)
        patch.setattr(time, "monotonic", iter([100, 110]).__next__)
        patch.setattr(os, "times", lambda: (5, 0, 5, 0))
        totals = tally.Tally("pool")
        patch.setattr(os, "times", lambda: (5 + own, 0, 5 + children, 0))
        report = totals.report()
    assert (report["pace"], report["cpu_seconds"]) == (pace, {"controller": own, "children": children})
