"""The job that scores a fitted model on sparser clouds than it was fitted on."""

from pointtransfer.cells.transfer import Thinned
from pointtransfer.core.records import read_brief, write_record
from pointtransfer.core.resources import Resources
from pointtransfer.data.shapes import open_shapes
from pointtransfer.tasks.classification import outcomes
from pointtransfer.tasks.classification.fitted import FittedModel
from pointtransfer.tasks.classification.predict import FEWEST_POINTS
from pointtransfer.training.devices import claim_device


def run(cell: Thinned, resources: Resources) -> None:
    model, scored = FittedModel(cell, claim_device(resources)), open_shapes(cell.scored_on)
    kept = min(scored.points_each, max(FEWEST_POINTS, round(cell.point_share * scored.points_each)))
    # A prepared cloud is in random order, so its first points are a fair sample.
    predicted, confidence = model.predict(scored, lambda points: points[:, :kept])
    originals = scored.dataset.originals[scored.rows]
    write_record(
        cell,
        fitted_shapes=read_brief(cell.fitted)["fitted_shapes"],
        points=scored.points_each,
        scored_points=kept,
        classes=scored.classes,
        **outcomes.of_shapes(scored.ids, originals, scored.labels, predicted, confidence),
    )
