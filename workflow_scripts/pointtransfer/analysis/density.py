"""The job that scores a fitted model on sparser clouds than it was fitted on."""

import torch

from pointtransfer.cells.transfer import Thinned
from pointtransfer.core.records import read_brief, write_record
from pointtransfer.core.resources import Resources
from pointtransfer.data.shapes import open_shapes
from pointtransfer.tasks.classification import outcomes
from pointtransfer.tasks.classification.predict import FEWEST_POINTS, classifier
from pointtransfer.tasks.inference import infer
from pointtransfer.tasks.stored import Stored
from pointtransfer.training.devices import claim_device


@torch.no_grad()
def run(cell: Thinned, resources: Resources) -> None:
    device, scored = claim_device(resources), open_shapes(cell.scored_on)
    stored = Stored.open(cell.fitted.model, cell.encoder.plugin)
    encoder, classify = stored.encoder.to(device), classifier(stored, device)
    kept = min(scored.points_each, max(FEWEST_POINTS, round(cell.point_share * scored.points_each)))
    # A prepared cloud is in random order, so its first points are a fair sample.
    features = infer(lambda points: encoder(points[:, :kept].contiguous()), scored, device)
    predicted, confidence = classify(torch.from_numpy(features).to(device))
    originals = scored.dataset.originals[scored.rows]
    write_record(
        cell,
        fitted_shapes=read_brief(cell.fitted)["fitted_shapes"],
        points=scored.points_each,
        scored_points=kept,
        classes=scored.classes,
        **outcomes.of_shapes(scored.ids, originals, scored.labels, predicted, confidence),
    )
