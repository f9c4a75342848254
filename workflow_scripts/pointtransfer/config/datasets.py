"""The keys that say where a dataset is, and how to read it."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from pointtransfer.config.section import Section
from pointtransfer.config.values import (
    DISTINCT,
    LIST,
    NUMBER,
    Count,
    Folder,
    Names,
    Positive,
    one_of,
)
from pointtransfer.registry.catalogue import Mirror
from pointtransfer.registry.tasks import TASK_NAMES

FEATURES = ("size", "colour", "intensity", "returns")


class StandIn(Section):
    classes: Annotated[int, Field(ge=2), NUMBER] = 0  # scans have none
    train: Count
    test: Count


class OwnMirror(Section, Mirror):
    """A mirror, with the same help for a misspelt key as the rest of the config."""


class Dataset(Section):
    path: Folder | None = None
    task: Annotated[str, one_of("task", TASK_NAMES)] | None = None
    reader: Folder | None = None
    labels: str | None = None
    columns: Annotated[tuple[str, ...], LIST] = ()
    group: str | None = None
    features: Annotated[
        tuple[Annotated[str, one_of("feature", FEATURES)], ...], LIST, DISTINCT
    ] = ()
    block: Positive | None = None
    areas: Annotated[int, Field(ge=2, le=1000), NUMBER] | None = None
    subset_of: str | None = None
    variant: str | None = None
    up: Literal["x", "y", "z"] | None = None
    classes: Names | None = None
    exclude: Annotated[tuple[str, ...], LIST] = ()
    pack: str | None = None
    mirrors: tuple[OwnMirror, ...] = ()
    licence_accepted: bool = False

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if self.path and (self.pack or self.mirrors):
            raise ValueError(
                "'pack' and 'mirrors' choose a download, so they cannot go with 'path'."
            )
        if not self.path and (
            self.reader or self.labels or self.columns or self.group or self.block
        ):
            raise ValueError("'columns', 'group', 'reader', 'labels' and 'block' need a 'path'.")
        if self.task and not self.path:
            raise ValueError("'task' says how to read your own files, so it needs a 'path'.")
        if self.areas and (self.group or not self.path):
            raise ValueError("'areas' needs a 'path', and cannot go with 'group'.")
        if self.features and not self.path:
            raise ValueError("'features' are read from your own files, so they need a 'path'.")
        if self.reader and self.labels:
            raise ValueError("a 'reader' gives the labels, so it cannot go with 'labels'.")
        if self.subset_of and (self.path or self.up or self.pack or self.mirrors):
            raise ValueError("'subset_of' goes with 'variant', 'classes' and 'exclude' only.")
        return self
