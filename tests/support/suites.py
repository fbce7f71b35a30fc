"""Which make target runs each test. `--suite NAME` selects one, and every test is in exactly one.

A test is in `quick` unless it is marked `long`. One that is marked `long_on_oldest` is `long` on the oldest release.
"""

from tests.support.project import RELEASE, REPOSITORY

QUICK, LONG = "quick", "long"
# The long tests in these places have targets of their own.
BY_PLACE = {
    "audit": "tests/ansible/audit",
    "chaos": "tests/reliability/test_chaos.py",
    "containers": "tests/transport/test_containers.py",
    "ecosystem": "tests/ecosystem",
    "generated": "tests/differential/test_generated.py",
    "packaging": "tests/packaging",
    "soak": "tests/reliability/test_soak.py",
}
SUITES = (QUICK, LONG, *BY_PLACE)
OLDEST = (2, 16)


def suite_of(item):
    if not (item.get_closest_marker("long") or (RELEASE == OLDEST and item.get_closest_marker("long_on_oldest"))):
        return QUICK
    return next((name for name, place in BY_PLACE.items() if item.path.is_relative_to(REPOSITORY / place)), LONG)


def add_option(parser):
    parser.addoption("--suite", action="append", choices=[*SUITES, "all"], help="may be repeated (default: quick)")


def select(config, items):
    wanted = config.getoption("suite") or [QUICK]
    left_out = {item for item in items if "all" not in wanted and suite_of(item) not in wanted}
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]
