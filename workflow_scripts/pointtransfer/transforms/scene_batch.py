"""A batch of scenes with their boxes. ops/boxes.py says what a box's seven numbers are."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

NO_BOX = -1


class Scene(NamedTuple):
    points: np.ndarray
    boxes: np.ndarray
    labels: np.ndarray

    def keeping(self, boxes: np.ndarray) -> "Scene":
        return Scene(self.points, self.boxes[boxes], self.labels[boxes])


class Scenes(NamedTuple):
    points: Tensor  # (batch, points, 3 or 4); rows of NaN fill up a shorter scan
    boxes: Tensor  # (batch, boxes, 7); at least one a scene, so that there is always a nearest
    labels: Tensor  # (batch, boxes); NO_BOX where the box only fills up

    @classmethod
    def of(cls, scenes: Sequence[Scene], device: torch.device) -> "Scenes":
        points, boxes, labels = zip(*scenes, strict=True)
        filled = padded(points, torch.nan), padded(boxes, 1), padded(labels, NO_BOX)
        return cls(*(values.to(device, non_blocking=True) for values in filled))

    def at(self, positions: Tensor) -> "Scenes":
        return Scenes(*(values[positions] for values in self))

    def truths(self) -> list[tuple[Tensor, Tensor]]:
        """Each scene's own boxes and labels."""
        pairs = zip(self.boxes, self.labels, self.labels != NO_BOX, strict=True)
        return [(boxes[is_real], labels[is_real]) for boxes, labels, is_real in pairs]


def padded(arrays: Sequence[np.ndarray], value: float) -> Tensor:
    """Stacked, and filled up to the longest, or to one row."""
    tensors = [torch.tensor(array) for array in arrays]
    one_row = tensors[0].new_zeros(1, *tensors[0].shape[1:])
    return pad_sequence([*tensors, one_row], batch_first=True, padding_value=value)[:-1]
