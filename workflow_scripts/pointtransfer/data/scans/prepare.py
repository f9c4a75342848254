"""Turns ScanNet's streams and exported frames into a prepared folder."""

import logging
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pointtransfer.core.errors import UserError
from pointtransfer.core.progress import with_progress
from pointtransfer.data.manifests import drafting, write_manifest
from pointtransfer.data.scans.frames import MILLIMETRES, Frame
from pointtransfer.data.scans.prepared import CAMERAS_FILE, FORMAT, POOLS_FILE, WINDOWS_FILE
from pointtransfer.data.scans.scannet import LAYOUT, Scan, list_scans
from pointtransfer.data.scans.windows import windows
from pointtransfer.data.streams import map_in_order, write_header

# A pool holds several samples' worth, up to a size at which all of ScanNet takes 25 GB.
POOL_SAMPLES, LARGEST_POOL = 4, 16_384

logger = logging.getLogger(__name__)


@dataclass
class Reading:
    """What became of one scan's key frames, by number. Their pools wait in the file `part`."""

    part: Path
    kept: list[int] = field(default_factory=list)
    lost: list[int] = field(default_factory=list)
    empty: list[int] = field(default_factory=list)
    cameras: list[list[float]] = field(default_factory=list)
    damage: str = ""


def prepare_scans(root: Path, out: Path, *, points: int, workers: int = 1) -> None:
    """Back-projects the key frames of every scan under `root`, for samples of `points`."""
    scans = list_scans(root)
    pool = max(points, min(POOL_SAMPLES * points, LARGEST_POOL))
    for scan in scans.values():
        scan.files()  # an unfinished export is refused now, not hours from now
    logger.info("Reading %d scans in %s", len(scans), root)

    with drafting(out) as draft:
        tasks = [(scan, draft / f"{i}.part", pool) for i, scan in enumerate(scans.values())]
        # Threads are enough: the time goes into zlib and NumPy, which release the lock.
        read = map_in_order(lambda task: _read_scan(*task), tasks, workers, ThreadPoolExecutor)
        readings = list(with_progress(read, len(scans), "Reading scans"))
        _report(root, list(scans), readings)
        total = _write_arrays(draft, readings, pool)
        manifest = {
            "layout": LAYOUT,
            "classes": [],
            "points": points,
            "pool": pool,
            "splits": ["train"] * total,
            "scans": [
                {"name": name, "kept": reading.kept, "lost": reading.lost, "empty": reading.empty}
                for name, reading in zip(scans, readings, strict=True)
            ],
        }
        write_manifest(draft, FORMAT, manifest)
    logger.info("Prepared %d key frames of %d scans", total, len(scans))


def _read_scan(scan: Scan, part: Path, pool: int) -> Reading:
    reading = Reading(part)
    try:
        with part.open("wb") as pools:
            for frame in scan.key_frames():
                if not frame.tracked:
                    reading.lost.append(frame.number)
                elif (sampled := _sample(frame, pool)) is None:
                    reading.empty.append(frame.number)
                else:
                    pools.write(sampled.tobytes())
                    reading.kept.append(frame.number)
                    reading.cameras.append(frame.camera.tolist())
    except UserError as error:
        reading.damage = str(error)
    return reading


def _sample(frame: Frame, pool: int) -> np.ndarray | None:
    """The frame's pool, or None if it shows nothing. Points repeat only if it has too few."""
    pixels = frame.measured()
    # Seeded by the number alone, a frame has the same pool in whatever form or place it is kept.
    chosen = np.random.default_rng(frame.number).choice(pixels, min(pool, len(pixels)), False)
    offsets = np.rint((frame.back_project(chosen) - frame.camera) * MILLIMETRES)
    # 16 bits reach 32 m. The sensor does not, so anything beyond is a fault.
    offsets = offsets[(np.abs(offsets) <= np.iinfo(np.int16).max).all(1)]
    return np.resize(offsets.astype(np.int16), (pool, 3)) if len(offsets) else None


def _report(root: Path, names: Sequence[str], readings: Sequence[Reading]) -> None:
    if damage := [reading.damage for reading in readings if reading.damage]:
        listed = "\n  ".join(damage)
        raise UserError(f"{root} has damaged scans. Fetch them again or remove them:\n  {listed}")
    lost = sum(len(reading.lost) for reading in readings)
    empty = sum(len(reading.empty) for reading in readings)
    dropped = f"{lost} key frames with lost tracking and {empty} with no depth"
    if not any(reading.kept for reading in readings):
        raise UserError(f"{root} has no usable frame, only {dropped}.")
    if lost or empty:
        logger.warning("Dropped %s", dropped)
    for name, reading in zip(names, readings, strict=True):
        if not reading.kept:
            logger.warning("%s has no usable frame", name)


def _write_arrays(draft: Path, readings: Sequence[Reading], pool: int) -> int:
    """Appends scan after scan, so that the disk never holds the pools twice. Counts the frames."""
    *starts, total = np.cumsum([0, *(len(reading.kept) for reading in readings)]).tolist()
    with (draft / POOLS_FILE).open("wb") as joined:
        write_header(joined, np.int16, (total, pool, 3))
        for reading in with_progress(readings, len(readings), "Writing points"):
            with reading.part.open("rb") as part:
                shutil.copyfileobj(part, joined)
            reading.part.unlink()
    cameras = [camera for reading in readings for camera in reading.cameras]
    np.save(draft / CAMERAS_FILE, np.array(cameras, np.float32))
    ranges = [
        start + windows(reading.kept, reading.lost + reading.empty)
        for start, reading in zip(starts, readings, strict=True)
    ]
    np.save(draft / WINDOWS_FILE, np.concatenate(ranges, dtype=np.int64))
    return total
