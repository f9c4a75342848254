"""The job that pictures each dataset's clouds, their normals, and what pre-training sees."""

from typing import Any

import numpy as np
import torch
from PIL.Image import Image

from pointtransfer.analysis import pictures
from pointtransfer.analysis.layers import spaced
from pointtransfer.cells.data import Selection
from pointtransfer.cells.exhibits import Samples
from pointtransfer.cells.training import Encoder
from pointtransfer.core.records import write_record
from pointtransfer.core.resources import Resources
from pointtransfer.data.normals import estimate_normals
from pointtransfer.data.preprocessing import dropped_rows_of
from pointtransfer.data.rooms.prepared import Rooms
from pointtransfer.data.shapes import Shapes, open_shapes
from pointtransfer.pretraining.pretrain import PretrainingTask
from pointtransfer.pretraining.scratch import initial_encoder
from pointtransfer.pretraining.strategy import Source
from pointtransfer.training.seeds import seed_for

SHAPES, MOST_VIEWS = 4, 3

Tile = tuple[str, Image]


def run(cell: Samples, resources: Resources) -> None:
    strips = [_strip(one, None, _shapes(one)) for one in cell.shapes]
    strips += [_strip(one, None, _room(one)) for one in cell.rooms]
    for encoder in cell.encoders:
        assert encoder.source
        strips.append(_strip(encoder.source, encoder.strategy, _views(encoder)))
    write_record(cell, strips=strips)


def _strip(selection: Selection, strategy: str | None, tiles: list[Tile]) -> dict[str, Any]:
    return {
        "dataset": selection.name,
        "generated": selection.generated,
        "strategy": strategy,
        "dropped_rows": {} if strategy else dropped_rows_of(selection),
        "tiles": [[caption, pictures.as_base64(picture)] for caption, picture in tiles],
    }


def _some(selection: Selection) -> Shapes:
    shapes = open_shapes(selection)
    return spaced(shapes, min(SHAPES, len(shapes)))


def _named(shapes: Shapes, place: int) -> str:
    """By its class, if it has one, and its file."""
    name = str(shapes.ids[place])
    label = shapes.classes[shapes.labels[place]]
    return f"{label} ({name})" if label else name


def _shapes(selection: Selection) -> list[Tile]:
    shapes, tiles = _some(selection), []
    for place, xyz in enumerate(shapes.dataset.points[shapes.rows]):
        tiles.append((_named(shapes, place), pictures.of_shape(xyz)))
        tiles.append(("its normals", pictures.of_shape(xyz, np.abs(estimate_normals(xyz)))))
    return tiles


def _room(selection: Selection) -> list[Tile]:
    rooms = Rooms.open(selection.prepared.folder)
    start, end = rooms.bounds[0]
    rows = slice(start, end, -(-(end - start) // pictures.MOST_POINTS))
    xyz, palette = np.array(rooms.points[rows]), np.random.default_rng(0).uniform(0.2, 1, (256, 3))
    return [
        (str(rooms.names[0]), pictures.of_room(xyz, rooms.colours[rows] / 255)),
        ("its labels", pictures.of_room(xyz, palette[rooms.labels[rows]])),
        ("its normals", pictures.of_room(xyz, np.abs(estimate_normals(xyz)))),
    ]


def _views(encoder: Encoder) -> list[Tile]:
    """Made by the strategy's own code."""
    plan, device = encoder.pretraining, torch.device("cpu")
    assert plan
    shapes = _some(plan.source)
    source = Source(len(shapes.classes), shapes.points_each, magnitudes=plan.magnitudes)
    network = initial_encoder(encoder, device)
    strategy = PretrainingTask(network, plan.objective, source, None, plan.own).strategy
    seed_for(0, "samples")
    batch = strategy.loader(shapes, device)(shapes, torch.arange(len(shapes)), device)
    views = strategy.views(batch).points.detach()[:: len(shapes), :, :3]  # those of the first shape
    clouds = {_named(shapes, 0): batch.points[0]}
    clouds |= {f"its view {n}": view for n, view in enumerate(views[:MOST_VIEWS], start=1)}
    # Views are moved and scaled. One reach shows that, and keeps them all in their pictures.
    reach = 1.05 * max(float(xyz[:, :3].norm(dim=1).max()) for xyz in clouds.values())
    return [(name, pictures.of_shape(xyz.numpy(), reach=reach)) for name, xyz in clouds.items()]
