"""A cell: a frozen value that holds all that one job's result depends on, and where it goes."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel

from pointtransfer.study.components import ENGINES
from pointtransfer.study.digests import code_digest, digest_of

# Marks a field that cannot change the result, such as where it is kept. No digest covers it.
INCIDENTAL = {"incidental": True}


class Cell(ABC):
    """The base of frozen dataclasses."""

    # Data that runs share has its digest in its path. Any other cell stores it in a record.
    shared: ClassVar[bool] = False

    @property
    @abstractmethod
    def job(self) -> str:
        """The function that computes it, as "module:function"."""

    @property
    @abstractmethod
    def target(self) -> Path:
        """The output that the job writes last, and by which the cell is known."""

    @property
    def needs(self) -> tuple["Cell", ...]:
        """The cells whose outputs the job reads."""
        return ()

    @property
    def outputs(self) -> tuple[Path, ...]:
        return (self.target,)

    @property
    def extras(self) -> tuple[Path, ...]:
        """Outputs that only some of a rule's cells have, and so no rule declares."""
        return ()

    @property
    def uses_engines(self) -> tuple[tuple[str, str], ...]:
        """Each operator that the job does not take from the built-in engine, with its engine."""
        return ()

    @property
    def code(self) -> tuple[str, ...]:
        """The job, and whatever it looks up by name."""
        return (self.job,)

    @property
    def settings(self) -> dict[str, Any]:
        """Its values as JSON. A cell among them stands as its digest."""
        return _settings(self)

    @cached_property
    def digest(self) -> str:
        return digest_of([type(self).__name__, self.settings, self.code_digest])

    @property
    def code_digest(self) -> str:
        adapters = [ENGINES[operator][engine].adapter for operator, engine in self.uses_engines]
        return code_digest(frozenset(name.partition(":")[0] for name in [*self.code, *adapters]))

    @property
    def checkpoint(self) -> Path:
        """No rule declares it, or Snakemake would delete it with a failed job's outputs."""
        return self.target.with_suffix(f".{self.digest}.checkpoint")

    @property
    def checkpoints(self) -> list[Path]:
        """Those of any settings."""
        return list(self.target.parent.glob(f"{self.target.stem}.*.checkpoint"))

    def __getstate__(self) -> dict[str, Any]:
        """Without the digest, so that a job takes its own from the code that it finds."""
        return {name: value for name, value in vars(self).items() if name != "digest"}


def with_needs(cells: Iterable[Cell]) -> list[Cell]:
    """The cells and all that they need, each once."""
    found: dict[Path, Cell] = {}
    waiting = list(cells)
    while waiting:
        cell = waiting.pop()
        if cell.target not in found:
            found[cell.target] = cell
            waiting += cell.needs
    return list(found.values())[::-1]


def _settings(value: Any) -> dict[str, Any]:
    kept = [f.name for f in fields(value) if not f.metadata.get("incidental")]
    return {name: _plain(getattr(value, name)) for name in kept}


def _plain(value: Any) -> Any:
    if isinstance(value, Cell):
        return value.digest
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if is_dataclass(value):
        return _settings(value)
    return [_plain(item) for item in value] if isinstance(value, tuple) else value
