"""The job that scores a fitted model on sparser clouds than it was fitted on."""

import torch
from safetensors import safe_open

from pointtransfer.cells.training import Thinned
from pointtransfer.core.records import read_brief, write_record
from pointtransfer.core.resources import Resources
from pointtransfer.data.shapes import open_shapes
from pointtransfer.inference.stored import Stored
from pointtransfer.models.weights import load_encoder
from pointtransfer.tasks.classification import outcomes
from pointtransfer.tasks.inference import infer
from pointtransfer.training.devices import claim_device

FEWEST_POINTS = 8


@torch.no_grad()
def run(cell: Thinned, resources: Resources) -> None:
    device, scored = claim_device(resources), open_shapes(cell.scored_on)
    path = cell.fitted.model
    encoder = load_encoder(path, plugin=cell.encoder.plugin).to(device)
    with safe_open(path, "pt") as file:
        classify = Stored(path, encoder, file.metadata()).classifier(device)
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
