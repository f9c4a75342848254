"""Turns a dataset in its native layout into a prepared folder."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO

import numpy as np

from pointtransfer.data import sampling
from pointtransfer.data.formats import Shape
from pointtransfer.data.layouts import list_dataset
from pointtransfer.data.layouts._listing import Block, Listing, ShapeFile
from pointtransfer.data.prepared import MANIFEST_FILE, POINTS_FILE, write_manifest
from pointtransfer.data.progress import with_progress
from pointtransfer.data.splits import assign_splits
from pointtransfer.data.streams import map_in_order, write_rows
from pointtransfer.errors import UserError, unknown
from pointtransfer.files import naming

# Small files are read in less time than it takes to hand one to a process.
BLOCKS_A_TASK = 4

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Reading:
    """What became of one shape. A damaged one has only `damage`."""

    checksum: str = ""
    size: int = 0
    dropped_rows: int = 0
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
    workers: int = 1,
) -> None:
    """Samples, turns upright, normalises and splits every shape under `root`, into `out`."""
    _check_settings(points, up or "z")
    found, listing = list_dataset(root, prefer)
    up = up or found.up
    logger.info("Reading %s as %s, %s up", root, found.layout, up)
    for note in listing.notes:
        logger.warning(note)
    blocks, damage = _list_blocks(listing)

    out.parent.mkdir(parents=True, exist_ok=True)
    # The stored width is known only once every shape is read, so the clouds wait in a spool.
    with (
        naming(out / POINTS_FILE),
        TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent) as scratch,
        TemporaryFile(dir=scratch) as spool,
    ):
        readings = _read_all(blocks, partial(_sample_block, points=points, up=up), workers, spool)
        damage += [reading.damage for reading in readings if reading.damage]
        _refuse_damage(f"{root} has damaged files", damage)
        columns = _describe(root, listing.classes, blocks, readings)
        draft = Path(scratch) / "prepared"
        draft.mkdir()
        _write_points(draft / POINTS_FILE, spool, [reading.size for reading in readings])
        with naming(out / MANIFEST_FILE):
            write_manifest(
                draft, layout=found.layout, source_up=up, classes=found.classes, **columns
            )
        _move_into_place(draft, out)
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
        _refuse_damage("Some files are unreadable", [r.damage for r in readings if r.damage])
        clouds = _filled(spool, [reading.size for reading in readings], points)
        return np.fromiter(clouds, (np.float32, (points, 3)), len(readings))


def _check_settings(points: int, up: str) -> None:
    if points < 2:
        raise UserError(f"points is {points}, but a cloud needs at least 2.")
    if up not in sampling.TO_Z_UP:
        raise UserError(unknown("up axis", up, sampling.TO_Z_UP))


def _list_blocks(listing: Listing) -> tuple[list[Block], list[str]]:
    blocks, damage = [], []
    for source in listing.sources:
        try:
            blocks += source.blocks()
        except (OSError, ValueError) as error:
            damage.append(f"{source.path}: {error}")
    return blocks, damage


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
    if dropped := [reading.dropped_rows for reading in readings if reading.dropped_rows]:
        logger.warning("Dropped %d non-finite rows from %d shapes", sum(dropped), len(dropped))
    return readings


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
    return Reading(checksum, len(cloud), len(raw.vertices) - len(shape.vertices)), cloud.tobytes()


def _refuse_damage(problem: str, damage: Sequence[str]) -> None:
    if damage:
        listed = "\n  ".join(sorted(set(damage)))
        raise UserError(f"{problem}. Mend or remove them:\n  {listed}")


def _describe(
    root: Path, classes: Sequence[str], blocks: Sequence[Block], readings: Sequence[Reading]
) -> dict[str, list]:
    """The manifest's columns."""
    names = [name for block in blocks for name in block.class_names]
    given = [block.split for block in blocks for _ in block.ids]
    trained = {name for name, split in zip(names, given, strict=True) if split == "train"}
    if untrained := sorted(set(names) - trained):
        raise UserError(f"{root} has no training shapes of: {', '.join(untrained)}.")
    label_of = {name: label for label, name in enumerate(classes)}
    labels = [label_of[name] for name in names]
    checksums = [reading.checksum for reading in readings]
    splits = assign_splits(labels, checksums, given)
    tested = splits == "test"
    if shared := np.intersect1d(np.array(checksums)[tested], np.array(checksums)[~tested]).size:
        logger.warning("%d test shapes have an exact copy outside the test split", shared)
    ids = [shape_id for block in blocks for shape_id in block.ids]
    return {"labels": labels, "ids": ids, "checksums": checksums, "splits": splits.tolist()}


def _filled(spool: IO[bytes], sizes: Sequence[int], width: int) -> Iterator[np.ndarray]:
    spool.seek(0)
    clouds = (np.frombuffer(spool.read(size * 3 * 4), np.float32) for size in sizes)
    return (sampling.fill(cloud.reshape(-1, 3), width) for cloud in clouds)


def _write_points(path: Path, spool: IO[bytes], sizes: Sequence[int]) -> None:
    width = max(sizes)
    rows = _filled(spool, sizes, width)
    write_rows(path, (len(sizes), width, 3), with_progress(rows, len(sizes), "Writing shapes"))


def _move_into_place(draft: Path, out: Path) -> None:
    try:
        draft.replace(out)
    except OSError:
        # Another run filled `out` first. Swapping single files is safe for anyone reading it.
        for name in (POINTS_FILE, MANIFEST_FILE):
            (draft / name).replace(out / name)
