"""A folder of point files with a label for each point."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pointtransfer.data.layouts._folder import Folder
from pointtransfer.data.layouts._listing import Listing, sample_of
from pointtransfer.data.layouts.loose_files import CLASS_NAMES_FILE, list_files
from pointtransfer.io import point_labels
from pointtransfer.io.class_lists import refuse_two_spellings
from pointtransfer.io.columns import Names
from pointtransfer.io.formats import read_shape
from pointtransfer.io.geometry import Shape

NEVER_LABELLED = (".off", ".obj", ".stl")
FILES_TO_TRY = 10
# An unnamed column with more values than this is more likely an intensity.
MOST_UNNAMED_CLASSES = 64


def list_scenes(folder: Folder, labels: str | None, columns: Names = None) -> Listing:
    """Its classes are known only once every file is read."""
    listing = list_files(folder).with_columns(columns)
    beside = (point_labels.label_file(source.path, labels) for source in listing.sources)
    return replace(listing, lists=[*class_lists(folder), *filter(None, beside)])


def class_lists(folder: Folder) -> list[Path]:
    return folder.paths(CLASS_NAMES_FILE)


def are_scenes(root: Path, paths: Sequence[Path], columns: Names = None) -> bool:
    """Whether half or more of a sample of the files have a label for each point."""
    if any(point_labels.label_file(path, None) for path in paths[:FILES_TO_TRY]):
        return True
    candidates = [path for path in paths if path.suffix.lower() not in NEVER_LABELLED]
    verdicts = [labels_in(shape) for shape in readable(candidates, columns)]
    found = [verdict for verdict in verdicts if verdict]
    # Every LAS file has a classification, and a constant with no name could be anything.
    telling = (
        len(labels) > 1 or not (name == "classification" or name.isdecimal())
        for name, labels in found
    )
    if 2 * len(found) < len(verdicts) or not any(telling):
        return False
    refuse_two_spellings(root, (label for _, labels in found for label in labels))
    return True


def labels_in(shape: Shape) -> tuple[str, list[str]] | None:
    """The name of the column that seems to hold labels, and the labels."""
    try:
        columns = shape.columns()
        name = point_labels.label_column(columns, None)
        labels, _ = point_labels.name_labels(columns[name])
    except ValueError:
        return None
    # Without a header, 4 columns may end in an intensity, and 6 in a colour.
    if name.isdecimal() and (len(columns) == 3 or len(labels) > MOST_UNNAMED_CLASSES):
        return None
    return name, labels


def readable(paths: Sequence[Path], columns: Names = None) -> Iterator[Shape]:
    """Those of a sample of the files that can be read."""
    for path in sample_of(paths):
        try:
            yield read_shape(path, columns)
        except (OSError, ValueError):
            continue
