"""Reading one of a user's labelled scenes."""

from typing import NamedTuple

import numpy as np

from pointtransfer.data.layouts._listing import Block
from pointtransfer.data.rooms.prepared import Cloud
from pointtransfer.io import point_labels


class Labelled(NamedTuple):
    cloud: Cloud  # the finite points, in the file's coordinates
    labels: np.ndarray  # (n,) uint8, indices into `names`
    names: list[str]  # as the file has them; "" stands for no label
    has_colour: bool
    dropped_rows: int


def read_labelled(block: Block, setting: str | None) -> Labelled:
    """`setting` is the dataset's `labels`. A ValueError says what is wrong."""
    (raw,) = block.read()
    xyz, columns = raw.without_non_finite().vertices, dict(raw.columns())
    if beside := point_labels.label_file(block.path, setting):
        values = point_labels.read_label_file(beside)
    else:
        values = columns.pop(point_labels.label_column(columns, setting))
    names, labels = point_labels.name_finite(values, raw.vertices)
    if not np.ptp(xyz, axis=0).any():
        raise ValueError("all its points are the same")
    finite = np.isfinite(raw.vertices).all(axis=1)
    colours = point_labels.colours_in(columns)
    cloud = Cloud(
        xyz,
        point_labels.white(len(xyz)) if colours is None else colours[finite],
        {name: own[finite] for name, own in point_labels.channels_in(columns).items()},
    )
    return Labelled(cloud, labels, names, colours is not None, len(finite) - len(xyz))
