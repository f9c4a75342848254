"""The job that scores a fitted model on each of ModelNet-C's corruptions, drawn anew."""

import logging
from collections.abc import Callable
from itertools import count

import numpy as np
from torch import Tensor

from pointtransfer.cells.transfer import LEVELS, Robustness
from pointtransfer.core.records import read_brief, write_record
from pointtransfer.core.resources import Resources
from pointtransfer.data.shapes import open_shapes
from pointtransfer.tasks.classification.fitted import FittedModel
from pointtransfer.tasks.targets import scored_shapes
from pointtransfer.training.devices import claim_device
from pointtransfer.training.seeds import seed_for
from pointtransfer.transforms.corruptions import CORRUPTIONS

log = logging.getLogger(__name__)


def run(cell: Robustness, resources: Resources) -> None:
    model, scored = FittedModel(cell, claim_device(resources)), open_shapes(cell.scored_on)
    metrics, levels_right = {}, {}
    by_level: dict[str, float] = {}
    for name in CORRUPTIONS:
        log.info("Scoring under '%s'", name)
        changes = (corrupting(name, level) for level in LEVELS)
        right = np.array([model.predict(scored, one)[0] == scored.labels for one in changes])
        metric = f"accuracy_{name}"
        metrics[metric] = 100 * float(right.mean())
        by_level |= {f"{metric}_{n}": 100 * float(right[n - 1].mean()) for n in LEVELS}
        levels_right[metric] = "".join(map(str, right.sum(0)))  # a digit for each shape
    write_record(
        cell,
        fitted_shapes=read_brief(cell.fitted)["fitted_shapes"],
        points=scored.points_each,
        classes=scored.classes,
        metrics={"accuracy": float(np.mean([*metrics.values()])), **metrics, **by_level},
        levels_right=levels_right,
        **scored_shapes(scored.ids, scored.dataset.originals[scored.rows], scored.labels),
    )


def corrupting(name: str, level: int) -> Callable[[Tensor], Tensor]:
    """For the batches in their order. Every model, seed and device gets the same draws."""
    numbers = count()

    def change(points: Tensor) -> Tensor:
        seed_for(0, f"{name} {level} {next(numbers)}")
        return CORRUPTIONS[name](points.cpu(), level).to(points.device)

    return change
