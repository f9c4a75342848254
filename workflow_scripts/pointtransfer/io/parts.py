"""Reading a scene a part at a time, and copying it with a class for each point."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from pointtransfer.io.columns import Names
from pointtransfer.io.formats import read_shape, reading
from pointtransfer.io.geometry import Shape
from pointtransfer.io.las import copy_las, las_parts
from pointtransfer.io.ply_parts import copy_ply, is_plain_ply, ply_parts

PART_POINTS = 2**18
LAS, PLY = (".las", ".laz"), (".ply",)


def read_parts(path: Path, columns: Names = None) -> Iterator[Shape]:
    """Every row, as `read_shape` gives them. Files other than LAS, LAZ and PLY are one part."""
    suffix = path.suffix.lower()
    if suffix in LAS or (suffix in PLY and is_plain_ply(path)):
        with reading(suffix):
            for part in (las_parts if suffix in LAS else ply_parts)(path, PART_POINTS):
                yield part.marking_missed_returns()
    else:
        yield read_shape(path, columns)


def copy_with_classes(
    path: Path,
    out: Path,
    classes: Sequence[str],
    codes: Sequence[int] | None,
    found: Iterable[tuple[np.ndarray, np.ndarray]],
) -> None:
    """`found` has the classes, -1 for none, and the confidences of each of `read_parts`.

    What cannot be written is a ValueError, before `found` is asked for anything.
    """
    for suffixes, copy in ((LAS, copy_las), (PLY, copy_ply)):
        if {path.suffix.lower(), out.suffix.lower()} <= set(suffixes):
            return copy(path, out, classes, codes, PART_POINTS, found)
    raise ValueError(
        f"a {out.suffix} file cannot keep its header and attributes. LAS and LAZ are written as "
        "either, and PLY as PLY. Any scene's classes can go to a .csv"
    )
