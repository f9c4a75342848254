"""Any layout's shapes, read with a label for each point."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from pointtransfer.core.errors import UserError
from pointtransfer.data.layouts._listing import Listing, PointLabels, ShapeFile
from pointtransfer.io import point_labels
from pointtransfer.io.geometry import Shape
from pointtransfer.io.text import some

ONE_CATEGORY = "shape"  # of files that are in no class


def with_parts(listing: Listing, setting: str | None) -> Listing:
    """`setting` names the points' column, or the ending of the files that hold their labels."""
    if not listing.classes:
        files = [one for one in listing.sources if isinstance(one, ShapeFile)]
        if len(files) < len(listing.sources):
            raise UserError("for parts, give each shape a class. One class for them all will do.")
        named = [replace(one, class_name=ONE_CATEGORY) for one in files]
        listing = replace(listing, classes=(ONE_CATEGORY,), sources=named)
    beside = {source.path: label_file(source.path, setting) for source in listing.sources}
    return replace(
        listing,
        point_labels=partial(_parts_of, listing.parts, setting),
        label_files={path: file for path, file in beside.items() if file},
    )


def label_file(path: Path, setting: str | None) -> Path | None:
    """As for a scene, or where ShapeNetPart's release without normals has it."""
    own = path.parent.parent / "points_label" / f"{path.stem}.seg"
    return own if own.is_file() else point_labels.label_file(path, setting)


def read_labels(path: Path, setting: str | None, raw: Shape) -> PointLabels:
    """Of the shape's finite points. A ValueError says what is wrong."""
    if beside := label_file(path, setting):
        values = point_labels.read_label_file(beside)
    else:
        columns = raw.columns()
        values = columns[point_labels.label_column(columns, setting)]
    return PointLabels(*point_labels.name_finite(values, raw.vertices))


def _parts_of(
    known: Mapping[str, Mapping[str, str]], setting: str | None, path: Path, name: str, raw: Shape
) -> PointLabels:
    labels = read_labels(path, setting, raw)
    if name not in known:
        return labels
    parts = {"": "", **known[name]}
    if stray := set(labels.names) - parts.keys():
        raise ValueError(f"the parts of '{name}' are {some(known[name])}, not {some(stray)}")
    return labels._replace(names=[parts[label] for label in labels.names])
