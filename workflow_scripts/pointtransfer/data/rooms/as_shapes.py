"""Scenes as a source for pre-training: each area of a scene is one unlabelled shape."""

from dataclasses import replace
from functools import partial

import numpy as np

from pointtransfer.data.layouts._listing import Block
from pointtransfer.data.rooms.tiles import areas_of
from pointtransfer.data.sampling import turn_upright
from pointtransfer.io.geometry import Shape


def in_areas(
    files: list[Block], first_ids: list[str], count: int, up: str
) -> tuple[list[Block], list[str]]:
    """The files with `count` shapes each, and those shapes' first names."""

    def named(*names: str) -> list[str]:
        return [f"{name}@{area}" for name in names for area in range(count)]

    cut = [
        replace(f, ids=named(*f.ids), class_names=[""] * count, read=partial(_read, f, count, up))
        for f in files
    ]
    return cut, named(*first_ids)


def _read(file: Block, count: int, up: str) -> list[Shape]:
    (scene,) = file.read()
    xyz = scene.without_non_finite().vertices
    areas = areas_of(turn_upright(xyz, up)[:, :2], count, np.ones(len(xyz), bool))
    if len(areas) < count:
        raise ValueError(f"it has too few points for {count} areas")
    return [Shape(xyz[rows]) for rows in areas]
