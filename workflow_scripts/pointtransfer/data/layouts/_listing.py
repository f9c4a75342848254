"""What a layout reports: where each shape is, with its class and split."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from pointtransfer.core.errors import UserError
from pointtransfer.io.columns import Names
from pointtransfer.io.formats import READERS, read_shape
from pointtransfer.io.geometry import Shape
from pointtransfer.io.text import some

SHAPE_FILE = f"(?is).*({'|'.join(map(re.escape, READERS))})"
# Beside folders of shapes, these are more likely notes, tables or weights than shapes.
NOTES = (".txt", ".csv", ".bin", ".h5", ".hdf5", ".npz", ".asc")
# A glance at a dataset reads this many files, or fewer once it has read so many bytes.
FEWEST_SAMPLED, MOST_SAMPLED, SAMPLED_BYTES = 3, 10, 30e6
# The ways in which datasets spell each split.
SPLIT_NAMES = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
}


class PointLabels(NamedTuple):
    names: list[str]  # "" stands for no label
    places: np.ndarray  # (points,) uint8, indices into `names`


@dataclass(frozen=True)
class Block:
    """Shapes of one file that a worker reads in one go."""

    path: Path
    split: str
    ids: Sequence[str]
    class_names: Sequence[str]
    read: Callable[[], list[Shape]]
    group: str = ""  # the object or room that it shows, if a table says


class Source(Protocol):
    """A file of one or more shapes."""

    @property
    def path(self) -> Path: ...

    def blocks(self) -> list[Block]:
        """Raises OSError or ValueError if the file is damaged."""


@dataclass(frozen=True)
class ShapeFile:
    path: Path
    id: str
    class_name: str  # "" for none
    split: str = "train"
    columns: Names = None
    group: str = ""

    def blocks(self) -> list[Block]:
        read = partial(_read_alone, self.path, self.columns)
        return [Block(self.path, self.split, [self.id], [self.class_name], read, self.group)]


def _read_alone(path: Path, columns: Names) -> list[Shape]:
    return [read_shape(path, columns)]


@dataclass(frozen=True)
class Listing:
    classes: tuple[str, ...]
    sources: Sequence[Source]
    lists: Sequence[Path] = ()  # files that name classes, shapes or splits
    notes: Sequence[str] = ()  # what was passed over, for the log
    # Of a benchmark of parts: for each class, the part that each label in its files stands for.
    parts: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # If they are to be read: those of a shape's finite points, from its file, class and content.
    point_labels: Callable[[Path, str, Shape], PointLabels] | None = None
    label_files: Mapping[Path, Path] = field(default_factory=dict)  # where a shape's file has one

    @property
    def files(self) -> set[Path]:
        return {*self.lists, *self.label_files.values(), *(source.path for source in self.sources)}

    def with_columns(self, columns: Names) -> "Listing":
        """The same files, whose rows are read as the fields that `columns` names."""
        if not columns:
            return self
        if not all(hasattr(source, "columns") for source in self.sources):
            raise UserError("this dataset's reader knows its rows, so 'columns' cannot be set.")
        sources = [replace(source, columns=tuple(columns)) for source in self.sources]  # type: ignore[type-var]
        return replace(self, sources=sources)

    def blocks(self) -> tuple[list[Block], list[str]]:
        """Those of the files that can be listed, and what is wrong with each of the others."""
        blocks, damage = [], []
        for source in self.sources:
            try:
                blocks += source.blocks()
            except (OSError, ValueError) as error:
                damage.append(f"{source.path}: {error}")
        return blocks, damage

    def sampled_damage(self) -> list[str]:
        """What is wrong with each of a sample of the files that hold one shape."""
        files = {source.path: source for source in self.sources if isinstance(source, ShapeFile)}
        damage = []
        for path in sample_of(files):
            try:
                read_shape(path, files[path].columns).without_non_finite()
            except (OSError, ValueError) as error:
                damage.append(f"{path}: {error}")
        return damage


def listing_of(
    shapes: Sequence[ShapeFile], lists: Sequence[Path] = (), notes: Sequence[str] = ()
) -> Listing:
    """A listing whose classes are those of its shapes, in alphabetical order."""
    return Listing(tuple(sorted({shape.class_name for shape in shapes})), shapes, lists, notes)


def follow_split_lists(
    shapes: Sequence[ShapeFile], split_of_id: Mapping[str, str], lists: Sequence[Path]
) -> Listing:
    """The shapes that the lists name, in the lists' splits. With no lists, every shape."""
    if not lists:
        return listing_of(shapes)
    if absent := split_of_id.keys() - {shape.id for shape in shapes}:
        raise UserError(f"the lists in {lists[0].parent} name missing shapes: {some(absent)}.")
    listed = [replace(s, split=split_of_id[s.id]) for s in shapes if s.id in split_of_id]
    unlisted = [shape.id for shape in shapes if shape.id not in split_of_id]
    return listing_of(listed, lists, passed_over("shapes that no split list names", unlisted))


def split_called(word: str) -> str:
    """The split that a user's table or reader means."""
    if word.lower() not in SPLIT_NAMES:
        raise ValueError(f"the split '{word}' is not train, val or test")
    return SPLIT_NAMES[word.lower()]


def sample_of(paths: Iterable[Path]) -> list[Path]:
    """A few of the files: the smallest, then others spread over the sizes."""
    sizes = {path: path.stat().st_size for path in paths if path.is_file()}
    ordered = sorted(sizes, key=sizes.__getitem__)
    smallest, rest = ordered[:FEWEST_SAMPLED], ordered[FEWEST_SAMPLED:]
    spread = rest[:: math.ceil(len(rest) / (MOST_SAMPLED - FEWEST_SAMPLED)) or 1]
    totals = accumulate(map(sizes.__getitem__, spread))
    return smallest + [p for p, total in zip(spread, totals, strict=True) if total < SAMPLED_BYTES]


def passed_over(what: str, names: Sequence[str]) -> list[str]:
    return [f"Passed over {what}: {some(names)}"] if names else []
