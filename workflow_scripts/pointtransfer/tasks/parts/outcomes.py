"""Scoring a model's parts by PointNet's rule (Qi et al., 2017)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pointtransfer.core.progress import with_progress
from pointtransfer.data.batches import IGNORED
from pointtransfer.data.shapes import Shapes
from pointtransfer.tasks.parts.categories import Categories
from pointtransfer.tasks.parts.spec import CLASS_MIOU, INSTANCE_MIOU
from pointtransfer.tasks.targets import scored_shapes

BATCH_SIZE = 16

# From (shapes, points, 3) to (shapes, points, outputs) logits.
Model = Callable[[np.ndarray], np.ndarray]


def outcomes_of(
    model: Model, training: Shapes, scored: Shapes, *reserved: Shapes
) -> dict[str, Any]:
    """A cell's record. Its results on the `reserved` shapes are under "test"."""
    about = {"fitted_shapes": len(training), "points": scored.points_each}
    named = {"classes": scored.classes, "parts": Categories.of(scored).parts}
    test = {"test": _outcome(model, *reserved)} if reserved else {}
    return about | named | _outcome(model, scored) | test


def _outcome(model: Model, shapes: Shapes) -> dict[str, Any]:
    categories, ious = Categories.of(shapes), list[float]()
    batches = np.array_split(np.arange(len(shapes)), -(-len(shapes) // BATCH_SIZE))
    for batch in with_progress(map(shapes.at, batches), len(batches), "Scoring batches"):
        scores, truth = model(batch.dataset.points[batch.rows]), categories.truth(batch)
        ious += map(shape_iou, scores, truth, map(categories.outputs_of, batch.labels))
    about = scored_shapes(shapes.ids, shapes.families, shapes.labels)
    return {"metrics": mean_ious(np.array(ious), shapes.labels), **about, "ious": ious}


def shape_iou(scores: np.ndarray, truth: np.ndarray, own: slice) -> float:
    """The mean IoU of the parts in `own`, from (points, outputs) scores and (points,) outputs.

    Only those parts can be predicted. One that neither occurs nor is predicted counts as 1.
    """
    count, is_labelled = own.stop - own.start, truth != IGNORED
    true, predicted = truth[is_labelled] - own.start, scores[is_labelled, own].argmax(1)
    hits = np.bincount(true[true == predicted], minlength=count)
    unions = np.bincount(np.r_[true, predicted], minlength=count) - hits
    return float(np.where(unions > 0, hits / np.maximum(unions, 1), 1).mean())


def mean_ious(ious: np.ndarray, categories: np.ndarray) -> dict[str, float]:
    """In percent, from a value of each for each shape."""
    by_category = [ious[categories == one].mean() for one in np.unique(categories)]
    return {INSTANCE_MIOU: 100 * float(ious.mean()), CLASS_MIOU: 100 * float(np.mean(by_category))}
