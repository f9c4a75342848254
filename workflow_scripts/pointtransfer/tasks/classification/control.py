"""The untrained control of the frozen protocols: the variant that does best on validation.

Centring every layer makes a deep random network chaotic, and so do random residual branches. Its
features then tell shapes apart far worse than they need to, which would flatter pre-training.
"""

import copy
import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pointtransfer.cells.transfer import OnTarget
from pointtransfer.core.errors import UserError
from pointtransfer.data.batches import load_batch
from pointtransfer.data.shapes import Shapes, open_shapes
from pointtransfer.models.backbone import Backbone
from pointtransfer.models.units import BatchNorm
from pointtransfer.tasks.encoders import calibrate_on, open_encoder
from pointtransfer.tasks.inference import BATCH_SIZE, infer
from pointtransfer.training.seeds import seed_for
from pointtransfer.training.statistics import average_evenly, batch_norms

log = logging.getLogger(__name__)

MOST_SHAPES = 1024  # that the choice fits on, and that it scores
RIDGE = 0.03  # the penalty, as a share of the channels' mean sum of squares
# The scale at the end of a residual branch, in PointMLP and in MinkowskiNet.
BRANCH_SCALES = re.compile(r"(branch\.1|downs\.\d+\.blocks\.\d+\.second)\.norm\.weight$")


def open_frozen(
    cell: OnTarget, training: Shapes, device: torch.device
) -> tuple[Backbone, dict[str, Any]]:
    """The encoder in evaluation mode and, for the record of an untrained one, the choice."""
    encoder = open_encoder(cell.encoder, training, device)
    if not (cell.encoder.is_untrained and batch_norms(encoder)):
        return encoder, {}
    try:
        fitted, scored = (_some(cell, split) for split in ("train", "validation"))
    except UserError:  # too few shapes for a validation split
        return encoder, {}
    states, scores = {}, {}
    for name in through_variants(encoder, training, cell.encoder.seed, device):
        own, held_out = (infer(encoder, shapes, device) for shapes in (fitted, scored))
        scores[name] = ridge_accuracy(own, fitted.labels, held_out, scored.labels)
        states[name] = copy.deepcopy(encoder.state_dict())
    chosen = max(scores, key=scores.__getitem__)
    log.debug("The untrained control is '%s', by these validation scores: %s", chosen, scores)
    encoder.load_state_dict(states[chosen])
    return encoder, {"control": {"variant": chosen, "validation": scores}}


def through_variants(
    encoder: Backbone, training: Shapes, seed: int, device: torch.device
) -> Iterator[str]:
    """Makes a calibrated encoder each variant in turn. It reads no label, and moves no map."""
    calibrated = copy.deepcopy(encoder.state_dict())
    yield "calibrated"

    seed_for(seed, "uncentred")
    positions = torch.randperm(len(training))[:BATCH_SIZE]
    uncentred(encoder, load_batch(training, positions, device).points)
    yield "uncentred"

    if scales := [one for name, one in encoder.named_parameters() if BRANCH_SCALES.search(name)]:
        encoder.load_state_dict(calibrated)
        for scale in scales:
            torch.nn.init.zeros_(scale)
        calibrate_on(encoder, training, seed, device)
        yield "without residual branches"


@torch.no_grad()
def uncentred(encoder: Backbone, points: Tensor) -> Backbone:
    """Makes each batch norm divide by its input's root mean square on `points`, and not centre.

    Its scale and shift undo its own statistics. Each pass settles at least one more of them.
    """
    norms = [norm for norm in batch_norms(encoder) if None not in (norm.weight, norm.running_mean)]
    initial = [(norm.weight.clone(), norm.bias.clone()) for norm in norms]
    average_evenly(encoder.train(), 0)
    for _ in norms:
        encoder(points)
        for norm, (scale, shift) in zip(norms, initial, strict=True):
            mean, variance = norm.running_mean, norm.running_var
            epsilon = norm.epsilon if isinstance(norm, BatchNorm) else norm.eps
            size = (variance + mean**2).mean().sqrt().clamp(min=1e-12)
            norm.weight.copy_(scale * (variance + epsilon).sqrt() / size)
            norm.bias.copy_(scale * mean / size + shift)
    return encoder.eval()


def ridge_accuracy(
    fitted: np.ndarray, labels: np.ndarray, scored: np.ndarray, truth: np.ndarray
) -> float:
    """In percent. Unlike an SVM's, its fit takes a fixed time however poor the features are."""
    mean, targets = fitted.mean(0, np.float64), labels[:, None] == np.unique(labels)
    rows = fitted - mean
    products = rows.T @ rows
    penalty = RIDGE * products.diagonal().mean() or 1
    weights = np.linalg.solve(products + penalty * np.eye(len(mean)), rows.T @ targets)
    predicted = ((scored - mean) @ weights + targets.mean(0)).argmax(1)
    return 100 * float((np.unique(labels)[predicted] == truth).mean())


def _some(cell: OnTarget, split: str) -> Shapes:
    shapes = open_shapes(replace(cell.fitted_on, splits=(split,)))
    places = np.random.default_rng(0).permutation(len(shapes))[:MOST_SHAPES]
    return shapes.at(places)
