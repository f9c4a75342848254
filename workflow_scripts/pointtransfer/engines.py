"""Which implementation of each replaceable operator this process uses."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pointtransfer.study.components import BUILT_IN, ENGINES, load

_chosen: dict[str, str] = {}


@contextmanager
def using(**choices: str) -> Iterator[None]:
    """For example `using(sparse="minkowski_engine")`."""
    before = dict(_chosen)
    _chosen.update(choices)
    try:
        yield
    finally:
        _chosen.clear()
        _chosen.update(before)


def chosen(operator: str) -> str:
    return _chosen.get(operator, BUILT_IN)


def alternative(operator: str) -> Any:
    """The module that stands in for the built-in code, or None."""
    name = chosen(operator)
    return None if name == BUILT_IN else load(ENGINES[operator][name].adapter)
