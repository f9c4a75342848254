"""Turns ScanNet's streams and exported frames into a prepared folder."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pointtransfer.core.errors import UserError
from pointtransfer.data.checksums import Planned
from pointtransfer.data.engine import Draft, read_all
from pointtransfer.data.scans.frames import MILLIMETRES, Frame
from pointtransfer.data.scans.prepared import FORMAT
from pointtransfer.data.scans.scannet import LAYOUT, Scan, list_scans
from pointtransfer.data.scans.windows import windows

# A pool holds several samples' worth, up to a size at which all of ScanNet takes 25 GB.
POOL_SAMPLES, LARGEST_POOL = 4, 16_384

logger = logging.getLogger(__name__)


def prepare_scans(
    root: Path, out: Path, *, points: int, workers: int = 1, planned: Planned | None = None
) -> None:
    """Back-projects the key frames of every scan under `root`, for samples of `points`."""
    scans = list_scans(root)
    pool = max(points, min(POOL_SAMPLES * points, LARGEST_POOL))
    # An unfinished export is refused now, not hours from now.
    files = [file for scan in scans.values() for file in scan.files()]
    listed: list[dict[str, Any]] = []
    with Draft(out, planned, files) as draft:
        work = partial(_read_scan, scratch=draft.folder, pool=pool)
        read = read_all(work, list(enumerate(scans.values())), workers, large=True)
        total = 0
        for (part, cameras, numbers), name in zip(read, scans, strict=True):
            with part.open("rb") as pools:
                for _ in cameras:
                    draft.append(pools=np.fromfile(pools, np.int16, 3 * pool).reshape(1, pool, 3))
            part.unlink()
            partners = windows(numbers["kept"], numbers["lost"] + numbers["empty"])
            draft.append(cameras=cameras, windows=(total + partners).astype(np.int64))
            listed.append({"name": name, **numbers})
            total += len(cameras)
        _tell_of_dropped_frames(root, listed)
        about = {"layout": LAYOUT, "classes": [], "points": points, "pool": pool}
        draft.finish(FORMAT, {**about, "splits": ["train"] * total, "scans": listed})


def _read_scan(
    numbered: tuple[int, Scan], scratch: Path, pool: int
) -> tuple[Path, np.ndarray, dict[str, list[int]]]:
    """A file of the kept key frames' pools, their cameras, and the numbers of all key frames."""
    part, cameras = scratch / f"{numbered[0]}.part", []
    numbers: dict[str, list[int]] = {"kept": [], "lost": [], "empty": []}
    with part.open("wb") as pools:
        for frame in numbered[1].key_frames():
            if not frame.tracked:
                numbers["lost"].append(frame.number)
            elif (sampled := _sample(frame, pool)) is None:
                numbers["empty"].append(frame.number)
            else:
                numbers["kept"].append(frame.number)
                pools.write(sampled.tobytes())
                cameras.append(frame.camera.tolist())
    return part, np.array(cameras, np.float32).reshape(-1, 3), numbers


def _sample(frame: Frame, pool: int) -> np.ndarray | None:
    """The frame's pool, or None if it shows nothing. Points repeat only if it has too few."""
    pixels = frame.measured()
    # Seeded by the number alone, a frame has the same pool in whatever form or place it is kept.
    chosen = np.random.default_rng(frame.number).choice(pixels, min(pool, len(pixels)), False)
    offsets = np.rint((frame.back_project(chosen) - frame.camera) * MILLIMETRES)
    # 16 bits reach 32 m. The sensor does not, so anything beyond is a fault.
    offsets = offsets[(np.abs(offsets) <= np.iinfo(np.int16).max).all(1)]
    return np.resize(offsets.astype(np.int16), (pool, 3)) if len(offsets) else None


def _tell_of_dropped_frames(root: Path, scans: Sequence[dict[str, Any]]) -> None:
    kept, lost, empty = (sum(len(scan[key]) for scan in scans) for key in ("kept", "lost", "empty"))
    dropped = f"{lost} key frames with lost tracking and {empty} with no depth"
    if not kept:
        raise UserError(f"{root} has no usable frame, only {dropped}.")
    if lost or empty:
        logger.warning("Dropped %s", dropped)
    for scan in scans:
        if not scan["kept"]:
            logger.warning("%s has no usable frame", scan["name"])
