"""How alike each layer's pooled features are before and after fine-tuning."""

import numpy as np

from pointtransfer.analysis.layers import pooled
from pointtransfer.cells.analysis import Drift
from pointtransfer.core.records import write_record
from pointtransfer.core.resources import Resources
from pointtransfer.data.shapes import open_shapes
from pointtransfer.models.weights import load_encoder
from pointtransfer.tasks.encoders import open_encoder
from pointtransfer.training.devices import claim_device


def run(cell: Drift, resources: Resources) -> None:
    device, shapes = claim_device(resources), open_shapes(cell.shapes)
    before = open_encoder(cell.encoder, open_shapes(cell.training), device)
    after = load_encoder(cell.tuned.model, plugin=cell.encoder.plugin).to(device)
    numbers = range(1, before.depth + 1)
    layers = (pooled(encoder, numbers, shapes, device) for encoder in (before, after))
    write_record(
        cell, shapes=len(shapes), points=shapes.points_each, cka=list(map(linear_cka, *layers))
    )


def linear_cka(first: np.ndarray, second: np.ndarray) -> float | None:
    """Of two (shapes, channels) arrays (Kornblith et al., 2019). None if either is constant."""
    if not (np.ptp(first, 0).any() and np.ptp(second, 0).any()):
        return None
    x, y = (rows - rows.mean(0, np.float64) for rows in (first, second))
    norm = np.linalg.norm
    return float(norm(x.T @ y) ** 2 / (norm(x.T @ x) * norm(y.T @ y)))
