from tests.reliability.conftest import make_project  # noqa: F401
