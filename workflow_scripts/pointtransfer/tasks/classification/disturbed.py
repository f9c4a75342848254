"""The job that extracts the features of disturbed test shapes."""

from pointtransfer.cells.transfer import DisturbedExtraction
from pointtransfer.core.resources import Resources
from pointtransfer.data.shapes import open_shapes
from pointtransfer.tasks.classification.control import open_frozen
from pointtransfer.tasks.classification.feature_files import Part, save_features
from pointtransfer.tasks.classification.features import extract
from pointtransfer.training.devices import claim_device
from pointtransfer.training.seeds import seed_for
from pointtransfer.transforms.disturb import disturb


def run(cell: DisturbedExtraction, resources: Resources) -> None:
    device, scored = claim_device(resources), open_shapes(cell.scored_on)
    encoder, _ = open_frozen(cell, open_shapes(cell.fitted_on), device)
    seed_for(cell.encoder.seed, cell.corruption)  # every encoder sees the same disturbed shapes
    part = extract(encoder, scored, device, lambda points: disturb(points, cell.corruption))
    nothing = Part(*(values[:0] for values in part))  # the SVM is fitted on the clean features
    save_features(cell, [nothing, part], scored.classes, scored.points_each)
