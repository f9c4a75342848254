"""Frames exported from a stream: depth/<n>.png, pose/<n>.txt and the depth intrinsics."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from pointtransfer.core.errors import UserError
from pointtransfer.data.depth_images import read_depth_image
from pointtransfer.data.engine import blaming
from pointtransfer.data.scans.frames import KEY_FRAME_STEP, MILLIMETRES, Frame, check_intrinsics

DEPTH, POSE = "depth", "pose"
# ScanNet's exporter writes the first, and scannet_frames_25k has the second.
INTRINSICS = (
    "intrinsic/intrinsic_depth.txt",
    "intrinsics_depth.txt",
    "intrinsics/intrinsic_depth.txt",
    "intrinsic_depth.txt",
)
_DEPTH_FILE = re.compile(r"^([0-9]+)\.png$", re.MULTILINE)


@dataclass(frozen=True)
class Export:
    path: Path

    @cached_property
    def key_stems(self) -> list[str]:
        """The first frame of every ten, so an export that skips frames is not thinned twice."""
        # One search of all the names is quickest, and a full export has millions.
        stems = _DEPTH_FILE.findall("\n".join(os.listdir(self.path / DEPTH)))  # noqa: PTH208
        stems.sort()  # so that "0" or "000000" is chosen the same way on every disk
        firsts = {int(stem) // KEY_FRAME_STEP: stem for stem in sorted(stems, key=int)[::-1]}
        return list(firsts.values())[::-1]

    @cached_property
    def intrinsics_file(self) -> Path:
        for name in INTRINSICS:
            if (self.path / name).is_file():
                return self.path / name
        raise UserError(f"{self.path} has no {INTRINSICS[0]}. Export the intrinsics too.")

    def files(self) -> list[Path]:
        if not self.key_stems:
            raise UserError(f"{self.path} has no {DEPTH}/<n>.png. Export it again or remove it.")
        if not (self.path / POSE).is_dir():
            raise UserError(f"{self.path} has no {POSE}/<n>.txt. Export the poses too.")
        return [self.intrinsics_file, *(f for stem in self.key_stems for f in self._files(stem))]

    def key_frames(self) -> Iterator[Frame]:
        return map(self.frame, self.key_stems)

    def frame(self, stem: str) -> Frame:
        depth_file, pose_file = self._files(stem)
        with blaming(pose_file):
            pose = _read_matrix(pose_file)
        depth = read_depth_image(depth_file).astype(np.float32) / MILLIMETRES
        with blaming(depth_file):
            _refuse_resized(depth, self._intrinsics)
        return Frame(int(stem), depth, self._intrinsics, pose)

    def _files(self, stem: str) -> tuple[Path, Path]:
        return self.path / f"{DEPTH}/{stem}.png", self.path / f"{POSE}/{stem}.txt"

    @cached_property
    def _intrinsics(self) -> np.ndarray:
        with blaming(self.intrinsics_file):
            intrinsics = _read_matrix(self.intrinsics_file)
            check_intrinsics(intrinsics)
        return intrinsics


def _read_matrix(path: Path) -> np.ndarray:
    words = path.read_text("utf-8-sig").split()
    if len(words) != 16:
        raise ValueError(f"it has {len(words)} numbers, not the 16 of a 4 × 4 matrix")
    # Old Windows programs print -inf as -1.#INF.
    return np.array([np.nan if ".#" in word else float(word) for word in words]).reshape(4, 4)


def _refuse_resized(depth: np.ndarray, intrinsics: np.ndarray) -> None:
    """ScanNet's exporter can resize the images, and leaves the intrinsics as they were."""
    height, width = depth.shape
    x, y = intrinsics[:2, 2]
    if max(abs(x / width - 0.5), abs(y / height - 0.5)) > 0.15:
        raise ValueError(
            f"it has {width} × {height} pixels, but the intrinsics put its centre at "
            f"({x:.0f}, {y:.0f}). Export it without resizing, or scale the intrinsics"
        )
