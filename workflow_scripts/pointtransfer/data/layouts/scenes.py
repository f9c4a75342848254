"""A folder of point files with a label for each point."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pointtransfer.data.layouts._folder import Folder
from pointtransfer.data.layouts._listing import Listing
from pointtransfer.data.layouts.loose_files import CLASS_NAMES_FILE, list_files
from pointtransfer.io import point_labels
from pointtransfer.io.formats import read_shape
from pointtransfer.io.geometry import Shape

NEVER_LABELLED = (".off", ".obj", ".stl")
FILES_TO_TRY = 10
# An unnamed column with more values than this is more likely an intensity.
MOST_UNNAMED_CLASSES = 64


def list_scenes(folder: Folder, labels: str | None) -> Listing:
    """Its classes are known only once every file is read."""
    listing = list_files(folder)
    beside = (point_labels.label_file(source.path, labels) for source in listing.sources)
    return replace(listing, lists=[*class_lists(folder), *filter(None, beside)])


def class_lists(folder: Folder) -> list[Path]:
    return [folder.path / name for name in folder.matching(CLASS_NAMES_FILE)]


def are_scenes(paths: Sequence[Path]) -> bool:
    """Judges by the smallest file that can be read."""
    if any(point_labels.label_file(path, None) for path in paths[:FILES_TO_TRY]):
        return True
    candidates = [path for path in paths if path.suffix.lower() not in NEVER_LABELLED]
    for shape in readable(candidates):
        try:
            columns = shape.columns()
            name = point_labels.label_column(columns, None)
            labels, _ = point_labels.name_labels(columns[name])
        except ValueError:
            return False
        if name.isdecimal():
            # Without a header, 4 columns may end in an intensity, and 6 in a colour.
            return len(columns) != 3 and 1 < len(labels) <= MOST_UNNAMED_CLASSES
        return name != "classification" or len(labels) > 1  # every LAS file has that column
    return False


def readable(paths: Sequence[Path]) -> Iterator[Shape]:
    present = [path for path in paths if path.is_file()]
    for path in sorted(present, key=lambda path: path.stat().st_size)[:FILES_TO_TRY]:
        try:
            yield read_shape(path)
        except (OSError, ValueError):
            continue
