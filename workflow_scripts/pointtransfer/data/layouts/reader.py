"""A dataset that a Python file of the user's lists, and perhaps reads."""

import functools
import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pointtransfer.core.errors import UserError
from pointtransfer.data.layouts._folder import Folder
from pointtransfer.data.layouts._listing import Block, Listing, ShapeFile, split_called
from pointtransfer.io.class_lists import refuse_two_spellings
from pointtransfer.io.geometry import Shape, cloud_from_array
from pointtransfer.io.polygons import triangulate
from pointtransfer.io.text import composed, some
from pointtransfer.registry.plugins import Plugin

_load = functools.cache(Plugin.load)  # which would check the file again for every shape


@dataclass(frozen=True)
class OwnShape:
    """`path` is the whole dataset's, since only the reader knows where a shape is."""

    path: Path
    listed: ShapeFile
    name: Any
    reader: Plugin

    def blocks(self) -> list[Block]:
        (block,) = self.listed.blocks()
        return [replace(block, read=self.read)]

    def read(self) -> list[Shape]:
        try:
            with self.reader.blamed("read_shape"):
                result = _load(self.reader).read_shape(self.path, self.name)
                vertices, faces = result if isinstance(result, tuple) else (result, [])
                cloud = cloud_from_array(np.asarray(vertices))
                shape = Shape(cloud.vertices, triangulate(faces, cloud.vertices))
                return [shape.checked().marking_missed_returns()]
        except UserError as error:
            raise ValueError(error) from error  # to be listed with the other damaged shapes


def list_with(reader: Plugin, root: Path) -> Listing:
    module = reader.load()
    if not hasattr(module, "list_shapes"):
        raise UserError(f"{reader.path} has no function list_shapes(folder).")
    with reader.blamed("list_shapes"):
        rows = [row if isinstance(row, tuple | list) else [row] for row in module.list_shapes(root)]
        shapes = [_listed(root, row) for row in rows]
    if twice := [name for name, count in Counter(s.id for s in shapes).items() if count > 1]:
        raise UserError(f"{reader.path} lists shapes more than once: {some(twice)}.")
    classes = sorted({shape.class_name for shape in shapes} - {""})
    refuse_two_spellings(reader.path, classes)
    if classes and (bare := [shape.id for shape in shapes if not shape.class_name]):
        raise UserError(f"{reader.path} labels some shapes, but not: {some(bare)}.")

    # The order in which a folder lists its files differs between machines.
    pairs = sorted(zip(shapes, rows, strict=True), key=lambda pair: pair[0].id)
    own = hasattr(module, "read_shape")
    sources = [OwnShape(root, shape, row[0], reader) if own else shape for shape, row in pairs]
    return Listing(tuple(classes), sources, _all_files(root))


def _listed(root: Path, row: tuple | list) -> ShapeFile:
    if not 1 <= len(row) <= 3:
        raise ValueError(f"{row!r} is not (name, label) or (name, label, split)")
    name, label, split = (*row, None, None)[:3]
    split = "train" if split is None else split_called(str(split))
    # A path from `folder.glob` begins with the folder already.
    if isinstance(name, Path) and name.is_relative_to(root):
        name = os.path.relpath(name, root)
    class_name = "" if label is None else composed(str(label))
    return ShapeFile(root / str(name), str(name), class_name, split)


def _all_files(root: Path) -> list[Path]:
    """The reader may open any of them. Its own code has a digest already."""
    if root.is_file():
        return [root]
    if Path.cwd().is_relative_to(root.resolve()):
        raise UserError(f"{root} holds this study and its results. Give the shapes' own folder.")
    return [file for file in Folder(root).paths_below() if file.suffix != ".py"]
