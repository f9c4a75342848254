"""Turns S3DIS in its native layout into a prepared folder."""

import logging
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from pointtransfer.core.errors import UserError
from pointtransfer.core.progress import with_progress
from pointtransfer.data.manifests import drafting, write_manifest
from pointtransfer.data.rooms import s3dis, storing
from pointtransfer.data.rooms.annotations import read_annotation
from pointtransfer.data.rooms.prepared import ARRAYS, FORMAT
from pointtransfer.data.rooms.s3dis import Room
from pointtransfer.data.rooms.splits import name_hash, split_rooms
from pointtransfer.data.rooms.tiles import into_columns
from pointtransfer.data.sampling import turn_upright
from pointtransfer.data.streams import map_in_order
from pointtransfer.data.validation import refuse_damage
from pointtransfer.synthetic.shapes import NOTICE_FILE

logger = logging.getLogger(__name__)


@dataclass
class Reading:
    """What became of one room. Its points wait in the scratch folder."""

    block_sizes: list[int] = field(default_factory=list)
    dropped_rows: dict[Path, int] = field(default_factory=dict)
    empty_files: list[Path] = field(default_factory=list)
    damage: str = ""


def prepare_rooms(root: Path, out: Path, *, up: str = "z", workers: int = 1) -> None:
    """Reads, shifts, cuts into columns and splits every room under `root`, into `out`."""
    top, rooms = s3dis.list_rooms(root)
    splits = split_rooms(rooms)
    _refuse_empty_splits(top, splits)
    logger.info("Reading %d rooms in %s", len(rooms), top)
    if not (top / NOTICE_FILE).exists():
        _warn_of_room_counts(top, rooms)
    duplicates = [path for room in rooms for path in room.duplicates]
    for path in duplicates:
        logger.warning("Skipped %s: it is a duplicate", path)

    with drafting(out) as scratch:
        work = partial(_read_room, scratch=scratch, up=up)
        read = map_in_order(work, rooms, workers, ProcessPoolExecutor)
        readings = list(with_progress(read, len(rooms), "Reading rooms"))
        _report(top, readings)
        total = sum(sum(reading.block_sizes) for reading in readings)
        for name in ARRAYS:
            parts = (storing.take(_part(scratch, room, name)) for room in rooms)
            storing.join(scratch, name, with_progress(parts, len(rooms), f"Writing {name}"), total)
        manifest = {
            "layout": s3dis.LAYOUT,
            "classes": s3dis.CLASSES,
            "names": [room.name for room in rooms],
            "splits": splits,
            "block_sizes": [reading.block_sizes for reading in readings],
            "dropped_rows": {
                path.relative_to(top).as_posix(): count
                for reading in readings
                for path, count in reading.dropped_rows.items()
            },
            "skipped_files": [path.relative_to(top).as_posix() for path in duplicates],
        }
        write_manifest(scratch, FORMAT, manifest)
    logger.info("Prepared %d points in %d rooms: %s", total, len(rooms), dict(Counter(splits)))


def _refuse_empty_splits(top: Path, splits: Sequence[str]) -> None:
    if "test" not in splits:
        raise UserError(f"{top} has no test rooms: it needs at least one in {s3dis.TEST_AREA}.")
    if "train" not in splits:
        raise UserError(
            f"{top} has no training rooms: it needs at least two outside {s3dis.TEST_AREA}, "
            "as one is held out for validation."
        )


def _warn_of_room_counts(top: Path, rooms: Sequence[Room]) -> None:
    found = Counter(room.area for room in rooms)
    for area in sorted({*found, *s3dis.ROOM_COUNTS}):
        known = s3dis.ROOM_COUNTS.get(area, 0)
        if found[area] != known:
            logger.warning(
                "%s has %d rooms, but in S3DIS it has %d", top / area, found[area], known
            )


def _part(scratch: Path, room: Room, name: str) -> Path:
    return scratch / f"{room.area}.{room.path.name}.{name}"


def _read_room(room: Room, scratch: Path, up: str) -> Reading:
    reading = Reading()
    positions, colours = [], []
    for path in room.files:
        try:
            rows, dropped = read_annotation(path)
        except OSError as error:
            return Reading(damage=f"{path}: {error}")
        if dropped:
            reading.dropped_rows[path] = dropped
        if not len(rows):
            reading.empty_files.append(path)
        positions.append(turn_upright(rows[:, :3], up))
        colours.append(rows[:, 3:].round().clip(0, 255).astype(np.uint8))
    labels = np.array(room.labels, np.uint8).repeat(list(map(len, positions)))
    if not len(labels):
        return Reading(damage=f"{room.path}: no readable point")
    xyz = np.concatenate(positions)
    xyz -= xyz.min(0)
    points = xyz.astype(np.float32)
    del positions, xyz  # the largest rooms have millions of points
    order, reading.block_sizes = into_columns(points, np.random.default_rng(name_hash(room)))
    colour = np.concatenate(colours)
    arrays: dict[str, np.ndarray] = {"points": points, "colours": colour, "labels": labels}
    for name, array in arrays.items():  # on a full disk, `tofile` would not give the cause
        _part(scratch, room, name).write_bytes(array[order].tobytes())
    return reading


def _report(top: Path, readings: Sequence[Reading]) -> None:
    refuse_damage(f"{top} has damaged rooms", [r.damage for r in readings if r.damage])
    for reading in readings:
        for path, count in reading.dropped_rows.items():
            logger.warning("Dropped %d rows that lack six numbers from %s", count, path)
        for path in reading.empty_files:
            logger.warning("%s has no readable point", path)
