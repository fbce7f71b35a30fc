from typing import Any


def install() -> None:
    pass


def learn(lessons: Any, publisher: Any) -> None:
    pass


def hear(*a: Any) -> None:
    pass


def warm_host(facts: Any) -> None:
    pass
