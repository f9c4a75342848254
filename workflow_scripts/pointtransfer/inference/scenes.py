"""A class for every point of scenes in files."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from pointtransfer.core.progress import with_progress
from pointtransfer.data import sampling
from pointtransfer.data.rooms.prepared import Rooms
from pointtransfer.data.rooms.tiles import Tile, tiles_of
from pointtransfer.data.validation import refuse_damage
from pointtransfer.inference.stored import Stored
from pointtransfer.io import point_labels
from pointtransfer.io.formats import read_shape
from pointtransfer.io.geometry import Shape
from pointtransfer.tasks.segmentation.batches import Blocks, Voxels
from pointtransfer.tasks.segmentation.score import Segmenter, label_room

log = logging.getLogger(__name__)

BLOCKS_A_BATCH = 8


class Labelled(NamedTuple):
    """A row for each finite point, in the file's order and coordinates."""

    file: Path
    xyz: np.ndarray
    labels: np.ndarray  # indices into the model's classes
    confidence: np.ndarray


def label_points(
    stored: Stored, files: Sequence[Path], up: str | None, device: torch.device
) -> Iterator[Labelled]:
    """After an unreadable file the rest are only read, so that one error lists them all."""
    task, up = stored.segmenter().to(device), up or stored.about["up"]
    damage = []
    log.info("Reading %d scenes as %s up, in blocks of %s", len(files), up, stored.about["block"])
    for file in with_progress(files, len(files), "Labelling scenes"):
        try:
            shape, colours = _read(file, stored.about["colours"] == "yes")
        except (OSError, ValueError) as error:
            damage.append(f"{file}: {error}")
        if not damage:
            labels, confidence = _label(task, stored.about, shape, colours, up, device)
            yield Labelled(file, shape.vertices, labels, confidence)
    refuse_damage("Some files are unreadable", damage)


def _read(file: Path, with_colours: bool) -> tuple[Shape, np.ndarray]:
    raw = read_shape(file)
    shape, finite = raw.without_non_finite(), np.isfinite(raw.vertices).all(axis=1)
    if not finite.all():
        log.warning("Dropped %d non-finite rows from %s", (~finite).sum(), file)
    if with_colours:
        columns = raw.columns()
        if sum(map(str.isdecimal, columns)) > 3:
            raise ValueError("it is unclear which columns are r, g and b; name them in a header")
        if (colours := point_labels.colours_in(columns)) is not None:
            return shape, colours[finite]
        log.warning("The model was trained with colours, and %s has none.", file)
    return shape, point_labels.white(len(shape.vertices))


def _label(
    task: Segmenter,
    about: dict[str, str],
    shape: Shape,
    colours: np.ndarray,
    up: str,
    device: torch.device,
) -> tuple[np.ndarray, np.ndarray]:
    labels, confidence = np.zeros(len(colours), np.int64), np.zeros(len(colours), np.float32)
    for tile in tiles_of(shape.vertices, sampling.checksum(shape), up, float(about["block"])):
        room, only = _as_room(tile, colours), np.array([0])
        feed: Blocks | Voxels = Blocks(room, only, int(about["points"]), BLOCKS_A_BATCH)
        if task.encoder.voxel and "scene_voxel" in about:
            feed = Voxels(room, only, float(about["scene_voxel"]), task.encoder.voxel, 1)
        labels[tile.rows], confidence[tile.rows] = label_room(task, feed, 0, device)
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
