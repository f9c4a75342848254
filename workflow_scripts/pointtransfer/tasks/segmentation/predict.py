"""A class for every point of scenes in files."""

import logging
from collections.abc import Iterator, Sequence
from itertools import repeat
from pathlib import Path

import numpy as np
import torch

from pointtransfer.core.errors import UserError
from pointtransfer.core.progress import with_progress
from pointtransfer.data import sampling
from pointtransfer.data.engine import refuse_damage
from pointtransfer.data.rooms.prepared import FEWEST_BLOCK_POINTS, Rooms
from pointtransfer.data.rooms.tiles import Tile, tiles_of
from pointtransfer.io import point_labels
from pointtransfer.io.formats import read_shape
from pointtransfer.io.geometry import Shape
from pointtransfer.registry.components import NETWORKS
from pointtransfer.tasks.segmentation.batches import Blocks, Voxels
from pointtransfer.tasks.segmentation.network import Segmenter, label_scene
from pointtransfer.tasks.stored import Columns, Inputs, Stored

log = logging.getLogger(__name__)

BLOCKS_A_BATCH = 8
_NARROWEST = 0.1  # of a block


def predict(stored: Stored, inputs: Inputs) -> Iterator[Columns]:
    """A block for each file, with a row for each finite point, in its order and coordinates.

    After an unreadable file the rest are only read, so that one error lists them all.
    """
    if inputs.points:
        raise UserError("--points is for shapes. Every point of a scene gets a class.")
    names, files, device = np.array(stored.classes, object), inputs.files, inputs.device
    task = stored.filled(Segmenter(stored.encoder, len(names), stored.frozen)).to(device)
    up, damage = inputs.up or stored.about["up"], []
    block = float(stored.about["block"]) if inputs.block is None else inputs.block
    if not 0 < block < np.inf:
        raise UserError(f"--block is {block:g}; expected a length above 0.")
    log.info("Reading %d scenes as %s up, in blocks of %g", len(files), up, block)
    for file in with_progress(files, len(files), "Labelling scenes"):
        try:
            shape, colours = _read(file, stored.about["colours"] == "yes", inputs.columns)
            if not inputs.block:
                _require_unit(shape.vertices, up, block)
        except (OSError, ValueError) as error:
            damage.append(f"{file}: {error}")
        if not damage:
            labels, confidence = _label(task, stored.about, shape, colours, up, block, device)
            xyz = dict(zip("xyz", shape.vertices.T.tolist(), strict=True))
            found = {"class": names[labels], "confidence": confidence.tolist()}
            yield {"file": repeat(file, len(labels)), **xyz, **found}
    refuse_damage("Some files cannot be labelled", damage)


def _read(file: Path, with_colours: bool, fields: Sequence[str] | None) -> tuple[Shape, np.ndarray]:
    raw = read_shape(file, fields)
    shape, finite = raw.without_non_finite(), np.isfinite(raw.vertices).all(axis=1)
    if not finite.all():
        log.warning(
            "Dropped %d rows from %s that were not finite, or were missed returns",
            (~finite).sum(),
            file,
        )
    if with_colours:
        columns = raw.columns()
        if sum(map(str.isdecimal, columns)) > 3:
            raise ValueError("it is unclear which columns are r, g and b; name them in a header")
        if (colours := point_labels.colours_in(columns)) is not None:
            return shape, colours[finite]
        log.warning("The model was trained with colours, and %s has none.", file)
    return shape, point_labels.white(len(shape.vertices))


def _require_unit(xyz: np.ndarray, up: str, block: float) -> None:
    """A network is as sure of a scene in the wrong unit as of any other, and wrong."""
    ground = sampling.turn_upright(xyz - xyz[0], up)[:, :2] / block
    ground -= ground.min(0)
    _, places, sizes = np.unique(
        np.floor(ground) @ [1, 1j], return_inverse=True, return_counts=True
    )
    if (typical := np.median(sizes[places])) < FEWEST_BLOCK_POINTS / 4:
        fault = f"a typical block holds {typical:.0f} of its points, too few for the model"
    elif ground.max() < _NARROWEST:
        fault = f"it is only {ground.max() * block:.3g} wide"
    else:
        return
    raise ValueError(
        f"{fault}. The model was trained on blocks of {block:g} × {block:g}, so the file is "
        "probably in another unit. Give --block that side in the file's unit, such as "
        f"{1000 * block:g} for millimetres in place of metres, or {block:g} if the unit is right"
    )


def _label(
    task: Segmenter,
    about: dict[str, str],
    shape: Shape,
    colours: np.ndarray,
    up: str,
    block: float,
    device: torch.device,
) -> tuple[np.ndarray, np.ndarray]:
    labels, confidence = np.zeros(len(colours), np.int64), np.zeros(len(colours), np.float32)
    # Not the scene's checksum, or moving it by a millimetre would draw other points.
    for tile in tiles_of(shape.vertices, "0", up, block):
        room, only = _as_room(tile, colours), np.array([0])
        feed: Blocks | Voxels = Blocks(room, only, int(about["points"]), BLOCKS_A_BATCH)
        if "scene_voxel" in about:
            voxel, colour = float(about["scene_voxel"]), NETWORKS[about["backbone"]].takes_colour
            feed = Voxels(room, only, voxel, task.encoder.voxel, 1, colour)
        labels[tile.rows], confidence[tile.rows] = label_scene(task, feed, 0, device)
    return labels, confidence


def _as_room(tile: Tile, colours: np.ndarray) -> Rooms:
    ends, unnamed = np.cumsum(tile.block_sizes), np.array([""])
    return Rooms(
        points=tile.points,
        colours=colours[tile.rows],
        labels=np.zeros(len(tile.rows), np.uint8),
        classes=(),
        names=unnamed,
        scenes=unnamed,
        splits=unnamed,
        bounds=np.array([[0, len(tile.rows)]]),
        block_bounds=np.stack([ends - tile.block_sizes, ends], 1),
        block_rooms=np.zeros(len(ends), np.int64),
        dropped_rows=0,
    )
