"""What both detectors offer to the training loop and to the job that scores them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from pointtransfer.data.detection.prepared import Frames
from pointtransfer.ops.sharing import shared
from pointtransfer.tasks.detection.found import Found
from pointtransfer.transforms.scene_batch import Scene, Scenes

Augmentation = Callable[[Scene, int, np.random.Generator], Scene]  # of a scene and its position


class Term(NamedTuple):
    """A loss, as each scene's part of its numerator and of its denominator."""

    sums: Tensor
    counts: Tensor

    @classmethod
    def over(cls, values: Tensor, counted: Tensor) -> "Term":
        """The mean of (batch, n) values, where `counted`."""
        return cls(values.where(counted, 0).sum(1), counted.sum(1).to(values))


class Detector(nn.Module, ABC):
    encoder: nn.Module
    weights: dict[str, float]  # of the loss's terms

    @abstractmethod
    def terms(self, scenes: Scenes) -> dict[str, Term]: ...

    @abstractmethod
    def detect(self, points: Tensor) -> list[Found]: ...

    @abstractmethod
    def fitted(self, scene: Scene, random: np.random.Generator) -> Scene:
        """The points that it takes of a scene, and the boxes that it should find."""

    @abstractmethod
    def augmentation(self, training: Iterable[Scene]) -> Augmentation: ...

    @abstractmethod
    def score(self, found: Sequence[Found], frames: Frames) -> dict[str, float]: ...

    def forward(self, scenes: Scenes) -> dict[str, Tensor]:
        def of_share(positions: Tensor) -> list[Tensor]:
            terms = self.terms(scenes.at(positions))
            return [torch.stack(terms[name], 1) for name in self.weights]

        everyone = torch.arange(len(scenes.points), device=scenes.points.device)
        totals = (term.sum(0) for term in shared(of_share, everyone))
        return {
            name: weight * total / count.clamp(min=1)
            for (name, weight), (total, count) in zip(self.weights.items(), totals, strict=True)
        }
