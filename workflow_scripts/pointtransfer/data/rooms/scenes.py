"""Turns a user's labelled scenes into prepared rooms. A large scene becomes several tiles."""

import logging
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np

from pointtransfer.core.errors import UserError, unknown
from pointtransfer.core.progress import with_progress
from pointtransfer.data import copies, sampling
from pointtransfer.data.layouts._folder import Folder
from pointtransfer.data.layouts._listing import ShapeFile, some
from pointtransfer.data.layouts.scenes import class_lists, list_scenes
from pointtransfer.data.manifests import drafting, write_manifest
from pointtransfer.data.rooms import storing
from pointtransfer.data.rooms.prepared import ARRAYS, FEWEST_BLOCK_POINTS, FORMAT, UNLABELLED
from pointtransfer.data.rooms.tiles import tiles_of
from pointtransfer.data.split_record import SplitRecord, recorded_splits, rows_of
from pointtransfer.data.streams import map_in_order
from pointtransfer.data.validation import leave_out_copies, refuse_damage, tell_of_dropped_rows
from pointtransfer.io import point_labels
from pointtransfer.io.formats import read_shape

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Settings:
    labels: str | None = None  # their column, or their files' extension
    up: str = "z"
    block: float = 1.0  # a column's side, in the files' unit
    classes: Collection[str] = ()  # those to keep, if not all
    exclude: Collection[str] = ()

    def keeps(self, name: str) -> bool:
        return (
            bool(name) and name not in self.exclude and (name in self.classes or not self.classes)
        )


@dataclass
class Reading:
    """What became of one scene. Its points wait in the scratch folder."""

    checksum: str = ""
    fingerprint: np.ndarray = field(default_factory=lambda: np.empty(0))
    names: list[str] = field(default_factory=list)  # that its stored labels index
    tiles: list[list[int]] = field(default_factory=list)  # the sizes of each one's columns
    has_colour: bool = False
    dropped_rows: int = 0
    damage: str = ""


def prepare_scenes(
    root: Path, out: Path, settings: Settings, record: SplitRecord | None = None, workers: int = 1
) -> None:
    folder = Folder(root)
    listing = list_scenes(folder, settings.labels)
    scenes = cast(Sequence[ShapeFile], listing.sources)
    for note in listing.notes:
        logger.warning(note)
    named = next(map(point_labels.read_class_numbers, class_lists(folder)), {})
    logger.info("Reading %d scenes in %s, %s up", len(scenes), root, settings.up)

    with drafting(out) as scratch:
        work = partial(_read_scene, scratch=scratch, settings=settings, named=named)
        read = map_in_order(work, enumerate(scenes), workers, ProcessPoolExecutor)
        readings = list(with_progress(read, len(scenes), "Reading scenes"))
        refuse_damage(f"{root} has damaged files", [r.damage for r in readings if r.damage])
        dropped = {s.id: r.dropped_rows for s, r in zip(scenes, readings, strict=True)}
        classes = _classes(root, readings, settings, named)
        _refuse_sparse(root, readings, settings.block)
        splits = _split(root, scenes, readings, record)
        _tell_of_gaps(scenes, readings, splits, classes)

        tiles = [(i, n, sizes) for i in splits for n, sizes in enumerate(readings[i].tiles)]
        total = sum(sum(sizes) for _, _, sizes in tiles)
        for name in ARRAYS:
            parts = (_stored(scratch, i, name, readings[i], classes) for i in splits)
            storing.join(scratch, name, parts, total)
        manifest = {
            "layout": "scenes",
            "classes": classes,
            "source_up": settings.up,
            "block": settings.block,
            "names": [f"{scenes[i].id}#{n}" for i, n, _ in tiles],
            "scenes": [scenes[i].id for i, _, _ in tiles],
            "splits": [splits[i] for i, _, _ in tiles],
            "block_sizes": [sizes for _, _, sizes in tiles],
            "dropped_rows": tell_of_dropped_rows(dropped),
            "split_rows": rows_of(record),
        }
        write_manifest(scratch, FORMAT, manifest)
    logger.info("Prepared %d points in scenes: %s", total, dict(Counter(splits.values())))
    logger.info("Classes: %s", ", ".join(classes))


def _read_scene(
    numbered: tuple[int, ShapeFile], scratch: Path, settings: Settings, named: Mapping[str, str]
) -> Reading:
    index, scene = numbered
    try:
        xyz, labels, colours, reading = _read(scene.path, settings.labels, named)
    except (OSError, ValueError) as error:
        return Reading(damage=f"{scene.path}: {error}")
    is_labelled = np.array(list(map(settings.keeps, reading.names)))[labels]
    tiles = tiles_of(xyz, reading.checksum, settings.up, settings.block, is_labelled)
    del xyz  # a scene may take gigabytes
    stored: dict[str, list[np.ndarray]] = {name: [] for name in ARRAYS}
    for tile in tiles:
        reading.tiles.append(tile.block_sizes)
        stored["points"].append(tile.points)
        stored["colours"].append(colours[tile.rows])
        stored["labels"].append(labels[tile.rows])
    for name, arrays in stored.items():
        with (scratch / f"{index}.{name}").open("wb") as part:
            part.writelines(array.tobytes() for array in arrays)
    return reading


def _read(
    path: Path, setting: str | None, named: Mapping[str, str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray, Reading]:
    """The finite points, with their labels and colours."""
    raw = read_shape(path)
    shape, columns = raw.without_non_finite(), dict(raw.columns())
    if beside := point_labels.label_file(path, setting):
        values = point_labels.read_label_file(beside)
    else:
        values = columns.pop(point_labels.label_column(columns, setting))
    if len(values) != len(raw.vertices):
        raise ValueError(f"it has {len(raw.vertices)} points, but {len(values)} labels")
    if not np.ptp(shape.vertices, axis=0).any():
        raise ValueError("all its points are the same")
    finite = np.isfinite(raw.vertices).all(axis=1)
    names, labels = point_labels.name_labels(values[finite])
    colours = point_labels.colours_in(columns)
    reading = Reading(
        sampling.checksum(shape),
        copies.fingerprint(shape.vertices),
        [named.get(name, name) for name in names],
        has_colour=colours is not None,
        dropped_rows=len(finite) - len(labels),
    )
    colours = point_labels.white(len(labels)) if colours is None else colours[finite]
    return shape.vertices, labels, colours, reading


def _classes(
    root: Path, readings: Sequence[Reading], settings: Settings, named: Mapping[str, str]
) -> list[str]:
    """Those that occur, in the order of classes.txt, or else of their numbers or names."""
    found = {name for reading in readings for name in reading.names} - {""}
    known = list(dict.fromkeys(named.values()))
    for name in {*settings.classes, *settings.exclude} - found - set(known):
        raise UserError(f"{root}: {unknown('class', name, found)}")
    kept = set(filter(settings.keeps, found))
    if named and (stray := kept - set(known)):
        raise UserError(
            f"{root} has labels that classes.txt lacks: {some(stray)}. Add or exclude them."
        )
    if not 2 <= len(kept) <= point_labels.MOST_CLASSES:
        raise UserError(
            f"{root} needs 2 to {point_labels.MOST_CLASSES} classes, and has {len(kept)}: "
            f"{some(kept)}. Is 'labels' set rightly?"
        )
    in_order = known or sorted(kept, key=lambda name: name.zfill(20 * name.isdecimal()))
    return [name for name in in_order if name in kept]


def _refuse_sparse(root: Path, readings: Sequence[Reading], block: float) -> None:
    """Training skips sparse blocks, so with the wrong unit it would see next to nothing."""
    sizes = np.concatenate([tile for reading in readings for tile in reading.tiles])
    typical = np.sort(sizes)[np.searchsorted(np.sort(sizes).cumsum(), sizes.sum() / 2)]
    if typical < FEWEST_BLOCK_POINTS:
        raise UserError(
            f"{root} is too sparse for blocks of {block:g} × {block:g}: a typical one holds "
            f"{typical} points, and training needs {FEWEST_BLOCK_POINTS}. Raise the dataset's "
            "'block', which is in the files' unit: 1000 for rooms in millimetres, or about 20 for "
            "aerial scans in metres."
        )


def _split(
    root: Path, scenes: Sequence[ShapeFile], readings: Sequence[Reading], record: SplitRecord | None
) -> dict[int, str]:
    """The split of each scene that is used, by its index."""
    used = [index for index, reading in enumerate(readings) if reading.tiles]
    ids, given = [scenes[i].id for i in used], [scenes[i].split for i in used]
    checksums = [readings[i].checksum for i in used]
    fingerprints = np.array([readings[i].fingerprint for i in used])
    originals = copies.originals(np.array(checksums), fingerprints)
    splits = recorded_splits(record, [0] * len(used), ids, checksums, originals.tolist(), given)
    is_copy = leave_out_copies(ids, originals, splits)
    kept = {i: str(split) for i, split, copy in zip(used, splits, is_copy, strict=True) if not copy}
    for split in ("train", "test"):
        if split not in kept.values():
            raise UserError(
                f"{root} has no scene for its {split} split. It needs at least two different "
                "scenes; cut a single large one into several files."
            )
    return kept


def _tell_of_gaps(
    scenes: Sequence[ShapeFile],
    readings: Sequence[Reading],
    splits: Mapping[int, str],
    classes: Sequence[str],
) -> None:
    pairs = list(zip(scenes, readings, strict=True))
    if bare := [scene.id for scene, reading in pairs if not reading.tiles]:
        logger.warning("Left out scenes with no labelled point: %s", some(bare))
    white = [scene.id for scene, reading in pairs if not reading.has_colour]
    if 0 < len(white) < len(scenes):
        logger.warning("Only some scenes have colours. These count as white: %s", some(white))
    trained = {
        name for i, split in splits.items() if split == "train" for name in readings[i].names
    }
    if untrained := set(classes) - trained:
        logger.warning("No training scene has: %s", some(untrained))


def _stored(scratch: Path, index: int, name: str, reading: Reading, classes: list[str]) -> bytes:
    content = storing.take(scratch / f"{index}.{name}")
    if name != "labels":
        return content
    table = bytes(classes.index(own) if own in classes else UNLABELLED for own in reading.names)
    return content.translate(table.ljust(256, b"\0"))
