"""Which methods' numbers each release changed."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import yaml


class Change(NamedTuple):
    release: str
    methods: list[str]  # as `Cell.methods` names them
    what: str

    def bears_on(self, methods: Collection[str]) -> bool:
        return any(all(part in methods for part in one.split(" & ")) for one in self.methods)


CHANGES = [
    Change(**entry) for entry in yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
]


def changes_since(known: int, methods: Collection[str]) -> list[Change]:
    """Those that bear on a result which was made when the list had `known` entries."""
    return [change for change in CHANGES[known:] if change.bears_on(methods)]
