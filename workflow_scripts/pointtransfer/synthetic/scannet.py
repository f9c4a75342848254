"""A generated stand-in for ScanNet, in its native formats, for demos and tests."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from pointtransfer.core.errors import UserError
from pointtransfer.data.scans import exports, streams
from pointtransfer.data.scans.frames import KEY_FRAME_STEP, MILLIMETRES, Frame
from pointtransfer.data.scans.scannet import LAYOUT
from pointtransfer.synthetic.depth_rendering import render_room
from pointtransfer.synthetic.stand_ins import stand_in

FRAMES = 91
LOST_FRAMES = 10  # in a row, so that one of them is a key frame
SENSOR = b"generated"


def generate_scans(folder: Path, *, train: int, test: int) -> None:
    """Writes `train` scans in scans/ and `test` in scans_test/. `folder` is absent or empty."""
    if min(train, test) < 0 or train + test < 1:
        raise UserError(f"cannot generate {train} + {test} scans: {LAYOUT} needs at least one.")
    with stand_in(LAYOUT, folder) as draft:
        for index in range(train + test):
            scan = draft / ("scans" if index < train else "scans_test") / f"scene{index:04}_00"
            scan.mkdir(parents=True)
            rng = np.random.default_rng([*LAYOUT.encode(), index])
            if index % 2:
                _write_export(scan, _film(KEY_FRAME_STEP, rng))
            else:
                _write_stream(scan / f"{scan.name}.sens", _film(1, rng))


def _film(step: int, rng: np.random.Generator) -> list[Frame]:
    first_lost = rng.integers(1, FRAMES - LOST_FRAMES)
    return [
        replace(frame, pose=np.full((4, 4), -np.inf))
        if 0 <= frame.number - first_lost < LOST_FRAMES
        else frame
        for frame in render_room(range(0, FRAMES, step), rng)
    ]


def _millimetres(frame: Frame) -> np.ndarray:
    return np.rint(frame.depth * MILLIMETRES).astype("<u2")


def _write_export(folder: Path, frames: Sequence[Frame]) -> None:
    intrinsics = folder / exports.INTRINSICS[0]
    for made in (folder / exports.DEPTH, folder / exports.POSE, intrinsics.parent):
        made.mkdir()
    np.savetxt(intrinsics, frames[0].intrinsics, "%f")
    for frame in frames:
        Image.fromarray(_millimetres(frame)).save(folder / exports.DEPTH / f"{frame.number}.png")
        np.savetxt(folder / exports.POSE / f"{frame.number}.txt", frame.pose, "%f")


def _write_stream(path: Path, frames: Sequence[Frame]) -> None:
    """The colour images are raw, and have no pixels."""
    camera, size = (frames[0].intrinsics, np.eye(4)), frames[0].depth.shape[::-1]
    header = (*camera, *camera, streams.RAW, streams.ZLIB, (0, 0), size, MILLIMETRES, len(frames))
    with path.open("wb") as file:
        file.write(np.array((streams.VERSION, len(SENSOR)), streams.OPENING).tobytes() + SENSOR)
        file.write(np.array(header, streams.HEADER).tobytes())
        for frame in frames:
            depth = zlib.compress(_millimetres(frame).tobytes())
            file.write(np.array((frame.pose, (0, 0), 0, len(depth)), streams.FRAME).tobytes())
            file.write(depth)
        file.write(bytes(8))  # a count of no IMU records
