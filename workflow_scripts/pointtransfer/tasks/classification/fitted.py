"""Scoring another cell's stored model on changed shapes."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from pointtransfer.cells.transfer import Rescored
from pointtransfer.core.progress import with_progress
from pointtransfer.data.batches import load_batch
from pointtransfer.data.shapes import Shapes
from pointtransfer.tasks.classification.classifier import Classifier
from pointtransfer.tasks.inference import BATCH_SIZE
from pointtransfer.tasks.stored import Stored


class FittedModel:
    def __init__(self, cell: Rescored, device: torch.device) -> None:
        stored = Stored.open(cell.fitted.model, cell.encoder.plugin)
        self._classify, self._device = Classifier(stored).to(device), device

    @torch.no_grad()
    def predict(
        self, shapes: Shapes, change: Callable[[Tensor], Tensor]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Labels and confidences, both (shapes,). `change` maps each (batch, points, 3) first."""
        answers, batches = [], torch.arange(len(shapes)).split(BATCH_SIZE)
        for positions in with_progress(batches, len(batches), "Encoding batches"):
            clouds = load_batch(shapes, positions, self._device).points
            rows = shapes.rows[positions.numpy()]
            measures = {k: torch.tensor(v[rows]) for k, v in shapes.dataset.measures.items()}
            answers.append(self._classify(change(clouds), measures))
        labels, confidences = map(torch.cat, zip(*answers, strict=True))
        return labels.cpu().numpy(), confidences.cpu().numpy()
