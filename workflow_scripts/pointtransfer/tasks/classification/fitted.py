"""Scoring another cell's stored model on changed shapes."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from pointtransfer.cells.transfer import Rescored
from pointtransfer.data.shapes import Shapes
from pointtransfer.tasks.classification.predict import classifier
from pointtransfer.tasks.inference import BATCH_SIZE, infer
from pointtransfer.tasks.stored import Stored


class FittedModel:
    def __init__(self, cell: Rescored, device: torch.device) -> None:
        stored = Stored.open(cell.fitted.model, cell.encoder.plugin)
        self._encoder, self._classify = stored.encoder.to(device), classifier(stored, device)
        self._device = device

    @torch.no_grad()
    def predict(
        self, shapes: Shapes, change: Callable[[Tensor], Tensor]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Labels and confidences, both (shapes,). `change` maps each (batch, points, 3) first."""
        device = self._device
        features = infer(lambda points: self._encoder(change(points).contiguous()), shapes, device)
        # By batch, since an SVM's confidence takes a score for each row and pair of classes.
        answers = map(self._classify, torch.from_numpy(features).to(device).split(BATCH_SIZE))
        labels, confidences = map(np.concatenate, zip(*answers, strict=True))
        return labels, confidences
