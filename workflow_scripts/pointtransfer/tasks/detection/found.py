"""What a detector reports for one frame, and the file of that for many."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file, save

from pointtransfer.core.files import replacing

FORMAT = 1


class Found(NamedTuple):
    """A box may be entered once for each class, as VoteNet's are."""

    boxes: np.ndarray  # (m, 7), as in `ops.boxes`
    labels: np.ndarray  # (m,) indices of classes
    scores: np.ndarray  # (m,) higher is surer

    def where(self, chosen: np.ndarray) -> "Found":
        return Found(self.boxes[chosen], self.labels[chosen], self.scores[chosen])


def save_found(path: Path, found: Sequence[Found]) -> None:
    """Frame after frame. `counts` says how many rows each has."""
    arrays = dict(zip(Found._fields, map(np.concatenate, zip(*found, strict=True)), strict=True))
    arrays["counts"] = np.array([len(one.boxes) for one in found])
    with replacing(path) as draft:
        draft.write_bytes(save(arrays, {"format": str(FORMAT)}))


def load_found(path: Path) -> list[Found]:
    arrays = load_file(path)
    parts = (np.split(arrays[name], arrays["counts"].cumsum()[:-1]) for name in Found._fields)
    return list(map(Found, *parts))
