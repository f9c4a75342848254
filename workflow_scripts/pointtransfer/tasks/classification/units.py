"""Refuses new files whose size or intensity is plainly in another unit than training's."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from pointtransfer.core.errors import UserError
from pointtransfer.data.measures import Measures

# The factor by which one file, or the median file, may lie beyond all those of training.
ONE_FILE, MEDIAN_FILE = 10, 3
_MOST_NAMED = 10
_REMEDIES = {"size": "Give --scale, such as 0.001 for millimetres where training had metres."}
_FOR_A_FEW = "The other files are fine, so convert these or move them out."


def limit_for_one(least: float, most: float) -> float:
    return max(ONE_FILE, (most / least) ** 0.5)  # a wide range has a long tail


def require_same_units(
    files: Sequence[Path], measures: Measures, magnitudes: Mapping[str, Sequence[float]]
) -> None:
    """`magnitudes` has the least and the most of training, for each feature with a unit."""
    for name, (least, most) in magnitudes.items():
        found = np.exp(measures[name][:, 0], dtype=float)
        beyond, limit = np.maximum(least / found, found / most), limit_for_one(least, most)
        are_most = np.median(beyond) > MEDIAN_FILE
        (odd,) = np.nonzero(beyond > (MEDIAN_FILE if are_most else limit))
        if len(odd):
            remedy = _REMEDIES.get(name, "Convert them first.") if are_most else _FOR_A_FEW
            listed = "".join(f"\n  {files[at]}: {found[at]:.3g}" for at in odd[:_MOST_NAMED])
            raise UserError(
                f"this model reads {name}, which ran from {least:.3g} to {most:.3g} in training. "
                f"In {len(odd):,} of these files it is far from that, so they are probably in "
                f"another unit. {remedy}{listed}"
            )
