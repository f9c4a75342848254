"""Turns a dataset in its native layout into a prepared folder."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np

from pointtransfer.core.errors import UserError, unknown
from pointtransfer.core.files import naming
from pointtransfer.core.progress import with_progress
from pointtransfer.data import copies, sampling
from pointtransfer.data.layouts import list_dataset
from pointtransfer.data.layouts._listing import Block, ShapeFile
from pointtransfer.data.manifests import MANIFEST_FILE, drafting, write_manifest
from pointtransfer.data.prepared import FINGERPRINTS_FILE, FORMAT, POINTS_FILE
from pointtransfer.data.split_record import SplitRecord, recorded_splits, rows_of
from pointtransfer.data.streams import map_in_order, write_rows
from pointtransfer.data.validation import leave_out_copies, refuse_damage, tell_of_dropped_rows
from pointtransfer.io.geometry import Shape
from pointtransfer.registry.plugins import Plugin

# Small files are read in less time than it takes to hand one to a process.
BLOCKS_A_TASK = 4
UNLABELLED = "unlabelled"  # the one class of shapes that have none

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Reading:
    """What became of one shape. A damaged one has only `damage`."""

    checksum: str = ""
    size: int = 0
    dropped_rows: int = 0
    fingerprint: tuple[float, ...] = ()
    damage: str = ""


# Beside each reading travel its points, as float32 bytes.
Sampled = tuple[Reading, bytes]


def prepare(
    root: Path,
    out: Path,
    *,
    points: int,
    up: str | None = None,
    prefer: str | None = None,
    labels: str | None = None,
    reader: Plugin | None = None,
    record: SplitRecord | None = None,
    workers: int = 1,
) -> None:
    """Samples, turns upright, normalises and splits every shape under `root`, into `out`."""
    _check_settings(points, up or "z")
    found, listing = list_dataset(root, prefer, labels, reader)
    up = up or found.up
    logger.info("Reading %s as %s, %s up", root, found.layout, up)
    for note in listing.notes:
        logger.warning(note)
    blocks, damage = listing.blocks()

    # The stored width is known only once every shape is read, so the clouds wait in a spool.
    with drafting(out) as draft, naming(out / POINTS_FILE), TemporaryFile(dir=draft) as spool:
        readings = _read_all(blocks, partial(_sample_block, points=points, up=up), workers, spool)
        damage += [reading.damage for reading in readings if reading.damage]
        refuse_damage(f"{root} has damaged files", damage)
        columns = _describe(root, listing.classes, blocks, readings, record)
        _write_points(draft / POINTS_FILE, spool, [reading.size for reading in readings])
        with naming(out / MANIFEST_FILE):
            np.save(draft / FINGERPRINTS_FILE, [reading.fingerprint for reading in readings])
            dropped = _dropped_rows(blocks, readings)
            about = {"layout": found.layout, "source_up": up, "dropped_rows": dropped}
            write_manifest(draft, FORMAT, {**about, **columns, "split_rows": rows_of(record)})
    logger.info("Prepared %d shapes: %s", len(readings), dict(Counter(columns["splits"])))


def prepare_files(
    paths: Sequence[Path], points: int, up: str = "z", workers: int = 1
) -> np.ndarray:
    """(files, points, 3) float32: each file as a dataset of `points` points a shape holds it.

    A UserError lists every file that cannot be read.
    """
    _check_settings(points, up)
    blocks = [block for path in paths for block in ShapeFile(path, str(path), "").blocks()]
    with TemporaryFile() as spool:
        readings = _read_all(blocks, partial(_sample_block, points=points, up=up), workers, spool)
        refuse_damage("Some files are unreadable", [r.damage for r in readings if r.damage])
        _dropped_rows(blocks, readings)
        clouds = _filled(spool, [reading.size for reading in readings], points)
        return np.fromiter(clouds, (np.float32, (points, 3)), len(readings))


def _check_settings(points: int, up: str) -> None:
    if points < 2:
        raise UserError(f"points is {points}, but a cloud needs at least 2.")
    if up not in sampling.TO_Z_UP:
        raise UserError(unknown("up axis", up, sampling.TO_Z_UP))


def _read_all(
    blocks: Sequence[Block], work: Callable[[Block], list[Sampled]], workers: int, spool: IO[bytes]
) -> list[Reading]:
    total = sum(len(block.ids) for block in blocks)
    tasks = (blocks[i : i + BLOCKS_A_TASK] for i in range(0, len(blocks), BLOCKS_A_TASK))
    done = map_in_order(partial(_run_task, work), tasks, workers, ProcessPoolExecutor)
    readings = []
    for reading, cloud in with_progress(chain.from_iterable(done), total, "Reading shapes"):
        spool.write(cloud)
        readings.append(reading)
    return readings


def _dropped_rows(blocks: Sequence[Block], readings: Sequence[Reading]) -> dict[str, int]:
    ids = (shape_id for block in blocks for shape_id in block.ids)
    return tell_of_dropped_rows({i: r.dropped_rows for i, r in zip(ids, readings, strict=True)})


def _run_task(work: Callable[[Block], list[Sampled]], blocks: Sequence[Block]) -> list[Sampled]:
    return [sampled for block in blocks for sampled in work(block)]


def _sample_block(block: Block, points: int, up: str) -> list[Sampled]:
    try:
        shapes = block.read()
    except (OSError, ValueError) as error:
        return [(Reading(damage=f"{block.path}: {error}"), b"")] * len(block.ids)
    results = []
    for shape_id, shape in zip(block.ids, shapes, strict=True):
        try:
            results.append(_sample_shape(shape, points, up))
        except ValueError as error:
            results.append((Reading(damage=f"{block.path}: shape {shape_id}: {error}"), b""))
    return results


def _sample_shape(raw: Shape, points: int, up: str) -> Sampled:
    shape = raw.without_non_finite()
    checksum = sampling.checksum(shape)
    xyz = sampling.sample(shape, points, np.random.default_rng(int(checksum, 16)))
    cloud = sampling.turn_upright(sampling.normalise(xyz), up).astype(np.float32)
    dropped = len(raw.vertices) - len(shape.vertices)
    fingerprint = tuple(copies.fingerprint(shape.vertices).tolist())
    return Reading(checksum, len(cloud), dropped, fingerprint), cloud.tobytes()


def _describe(
    root: Path,
    classes: Sequence[str],
    blocks: Sequence[Block],
    readings: Sequence[Reading],
    record: SplitRecord | None,
) -> dict[str, Sequence]:
    """The manifest's classes and columns."""
    ids = [shape_id for block in blocks for shape_id in block.ids]
    names = [name or UNLABELLED for block in blocks for name in block.class_names]
    given = [block.split for block in blocks for _ in block.ids]
    label_of = {name: label for label, name in enumerate(classes or [UNLABELLED])}
    labels = [label_of[name] for name in names]
    checksums = [reading.checksum for reading in readings]
    originals = copies.originals(np.array(checksums), np.array([r.fingerprint for r in readings]))
    if classes:
        splits = recorded_splits(record, labels, ids, checksums, originals.tolist(), given)
    else:
        splits = np.array(given)  # nothing is scored on them, so nothing need be held out
    is_trained_on = (splits == "train") & ~leave_out_copies(ids, originals, splits)
    if untrained := sorted(set(names) - set(np.array(names)[is_trained_on])):
        raise UserError(
            f"{root} has no training shapes of: {', '.join(untrained)}. "
            "Copies of held-out shapes do not count."
        )
    columns = {"labels": labels, "ids": ids, "checksums": checksums, "splits": splits.tolist()}
    return {"classes": list(label_of), **columns}


def _filled(spool: IO[bytes], sizes: Sequence[int], width: int) -> Iterator[np.ndarray]:
    spool.seek(0)
    clouds = (np.frombuffer(spool.read(size * 3 * 4), np.float32) for size in sizes)
    return (sampling.fill(cloud.reshape(-1, 3), width) for cloud in clouds)


def _write_points(path: Path, spool: IO[bytes], sizes: Sequence[int]) -> None:
    width = max(sizes)
    rows = _filled(spool, sizes, width)
    write_rows(path, (len(sizes), width, 3), with_progress(rows, len(sizes), "Writing shapes"))
