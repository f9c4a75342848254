"""What a layout reports: where each shape is, with its class and split."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Protocol

from pointtransfer.core.errors import UserError
from pointtransfer.io.formats import READERS, read_shape
from pointtransfer.io.geometry import Shape

SHAPE_FILE = f"(?is).*({'|'.join(map(re.escape, READERS))})"
# Beside folders of shapes, these are more likely notes, tables or weights than shapes.
NOTES = (".txt", ".csv", ".bin", ".h5", ".hdf5")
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


@dataclass(frozen=True)
class Block:
    """Shapes of one file that a worker reads in one go."""

    path: Path
    split: str
    ids: Sequence[str]
    class_names: Sequence[str]
    read: Callable[[], list[Shape]]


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

    def blocks(self) -> list[Block]:
        read = partial(_read_alone, self.path)
        return [Block(self.path, self.split, [self.id], [self.class_name], read)]


def _read_alone(path: Path) -> list[Shape]:
    return [read_shape(path)]


@dataclass(frozen=True)
class Listing:
    classes: tuple[str, ...]
    sources: Sequence[Source]
    lists: Sequence[Path] = ()  # files that name classes, shapes or splits
    notes: Sequence[str] = ()  # what was passed over, for the log

    def blocks(self) -> tuple[list[Block], list[str]]:
        """Those of the files that can be listed, and what is wrong with each of the others."""
        blocks, damage = [], []
        for source in self.sources:
            try:
                blocks += source.blocks()
            except (OSError, ValueError) as error:
                damage.append(f"{source.path}: {error}")
        return blocks, damage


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


def passed_over(what: str, names: Sequence[str]) -> list[str]:
    return [f"Passed over {what}: {some(names)}"] if names else []


def some(names: Iterable[object], most: int = 10) -> str:
    """The first few names, for a message."""
    ordered = sorted(map(str, names))
    rest = f" and {len(ordered) - most} more" if len(ordered) > most else ""
    return ", ".join(ordered[:most]) + rest


def read_lines(path: Path) -> list[str]:
    """The lines that are not blank, stripped."""
    lines = path.read_text("utf-8-sig", errors="replace").splitlines()
    return [line.strip() for line in lines if line.strip()]


def read_class_names(path: Path) -> tuple[str, ...]:
    names = read_lines(path)
    if repeated := {name for name in names if names.count(name) > 1}:
        raise UserError(f"{path} names a class more than once: {some(repeated)}.")
    return tuple(names)
