"""Prepares S3DIS, which is laid out as Area_<n>/<room>/Annotations/<class>_<k>.txt."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from pointtransfer.core.errors import UserError, unknown
from pointtransfer.data.checksums import Planned
from pointtransfer.data.engine import Draft, Inventory, blaming, find_folder, read_all
from pointtransfer.data.layouts._folder import Folder
from pointtransfer.data.rooms.annotations import read_annotation
from pointtransfer.data.rooms.prepared import FORMAT
from pointtransfer.data.rooms.splits import TEST_AREA, name_hash, split_rooms
from pointtransfer.data.rooms.tiles import into_columns
from pointtransfer.data.sampling import turn_upright
from pointtransfer.registry.catalogue import CATALOGUE, NOTICE_FILE

LAYOUT = "s3dis"
CLASSES = CATALOGUE["s3dis"].classes
LABELS = {name: label for label, name in enumerate(CLASSES)} | {"stairs": CLASSES.index("clutter")}
ROOM_COUNTS = {"Area_1": 44, "Area_2": 40, "Area_3": 23, "Area_4": 49, "Area_5": 68, "Area_6": 48}
ANNOTATIONS = "Annotations"
_FORM = f"S3DIS is read unpacked, as Area_<n>/<room>/{ANNOTATIONS}/<class>_<k>.txt."

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Room:
    """Where one room's objects are. `labels` has one entry a file."""

    path: Path
    files: tuple[Path, ...]
    labels: tuple[int, ...]
    duplicates: tuple[Path, ...]

    @property
    def area(self) -> str:
        return self.path.parent.name

    @property
    def name(self) -> str:
        return f"{self.area}/{self.path.name}"


def survey(root: Path) -> Inventory:
    """What `root` holds, without reading any geometry."""
    return _inventory(_list_rooms(root)[1])


def prepare_s3dis(
    root: Path, out: Path, *, up: str = "z", workers: int = 1, planned: Planned | None = None
) -> None:
    """Reads, shifts, cuts into columns and splits every room under `root`, into `out`."""
    top, rooms = _list_rooms(root)
    names = [room.name for room in rooms]
    splits = split_rooms(names)
    _refuse_empty_splits(top, splits)
    _tell_of_oddities(top, rooms)
    block_sizes, dropped = [], {}
    with Draft(out, planned, _inventory(rooms).files) as draft:
        read = read_all(partial(_read_room, up=up), rooms, workers, processes=True, large=True)
        for arrays, sizes, counts in read:
            draft.append(**arrays)
            block_sizes.append(sizes)
            for path, (kept, lost) in counts.items():
                if lost:
                    message = "Dropped %d rows that lack six numbers from %s, the first at line %d"
                    logger.warning(message, len(lost), path, lost[0])
                    dropped[path.relative_to(top).as_posix()] = len(lost)
                if not kept:
                    logger.warning("%s has no readable point", path)
        manifest = {
            "layout": LAYOUT,
            "classes": CLASSES,
            "names": names,
            "splits": splits,
            "block_sizes": block_sizes,
            "dropped_rows": dropped,
            "skipped_files": [p.relative_to(top).as_posix() for r in rooms for p in r.duplicates],
        }
        draft.finish(FORMAT, manifest)


def _read_room(
    room: Room, up: str
) -> tuple[dict[str, np.ndarray], list[int], dict[Path, tuple[int, list[int]]]]:
    """Its arrays, the sizes of its columns, and each file's count of rows and damaged lines."""
    positions, colours, counts = [], [], {}
    for path in room.files:
        with blaming(path):
            rows, dropped = read_annotation(path)
        counts[path] = len(rows), dropped
        positions.append(turn_upright(rows[:, :3], up))
        colours.append(rows[:, 3:].round().clip(0, 255).astype(np.uint8))
    labels = np.array(room.labels, np.uint8).repeat(list(map(len, positions)))
    if not len(labels):
        raise UserError(f"{room.path}: no readable point.")
    xyz = np.concatenate(positions)
    xyz -= xyz.min(0)
    points = xyz.astype(np.float32)
    del positions, xyz  # the largest rooms have millions of points
    order, sizes = into_columns(points, np.random.default_rng(name_hash(room.name)))
    colour = np.concatenate(colours)[order]
    return {"points": points[order], "colours": colour, "labels": labels[order]}, sizes, counts


def _refuse_empty_splits(top: Path, splits: Sequence[str]) -> None:
    if "test" not in splits:
        raise UserError(f"{top} has no test rooms: it needs at least one in {TEST_AREA}.")
    if "train" not in splits:
        raise UserError(
            f"{top} has no training rooms: it needs at least two outside {TEST_AREA}, "
            "as one is held out for validation."
        )


def _tell_of_oddities(top: Path, rooms: Sequence[Room]) -> None:
    for path in (path for room in rooms for path in room.duplicates):
        logger.warning("Skipped %s: it is a duplicate", path)
    found = Counter(room.area for room in rooms)
    for area in () if (top / NOTICE_FILE).exists() else sorted({*found, *ROOM_COUNTS}):
        if (count := found[area]) != (known := ROOM_COUNTS.get(area, 0)):
            logger.warning("%s has %d rooms, but in S3DIS it has %d", top / area, count, known)


def _inventory(rooms: Sequence[Room]) -> Inventory:
    return Inventory(CLASSES, tuple(sorted(file for room in rooms for file in room.files)))


def _list_rooms(root: Path) -> tuple[Path, list[Room]]:
    """The folder that holds the areas, and every room in order of name."""
    top = find_folder(root, lambda place: bool(_areas(place)), f"has no Area_<n> folder. {_FORM}")
    with blaming(top.path):
        rooms = [_room(room) for area in _areas(top) for room in area.folders.values()]
    if not rooms:
        raise UserError(f"{top.path} has areas but no rooms. {_FORM}")
    return top.path, rooms


def _areas(folder: Folder) -> list[Folder]:
    return [area for name, area in folder.folders.items() if re.fullmatch(r"Area_\d+", name)]


def _room(folder: Folder) -> Room:
    annotations = folder.folders.get(ANNOTATIONS)
    names = annotations.matching(r"(?i).*\.txt") if annotations else []
    if not names:
        raise UserError(f"{folder.path} has no {ANNOTATIONS}/*.txt. Restore the room or remove it.")
    paths = [folder.path / ANNOTATIONS / name for name in names]
    # The archive has "wall_3 (1).txt" beside "wall_3.txt".
    originals = [re.sub(r" \(\d+\)", "", name) for name in names]
    duplicates = tuple(
        path
        for path, original in zip(paths, originals, strict=True)
        if original != path.name and original in names
    )
    files = tuple(path for path in paths if path not in duplicates)
    return Room(folder.path, files, tuple(map(_label, files)), duplicates)


def _label(path: Path) -> int:
    name = path.stem.rsplit("_", 1)[0]
    if name not in LABELS:
        raise UserError(f"{path}: {unknown('class', name, LABELS)}")
    return LABELS[name]
