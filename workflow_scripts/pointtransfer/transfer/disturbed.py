"""The job that extracts the features of disturbed test shapes."""

from pointtransfer.data.disturb import disturb
from pointtransfer.data.shapes import open_shapes
from pointtransfer.study.resources import Resources
from pointtransfer.study.training_cells import DisturbedExtraction
from pointtransfer.training.devices import claim_device
from pointtransfer.training.seeds import seed_for
from pointtransfer.transfer.encoders import open_encoder
from pointtransfer.transfer.feature_files import Part, save_features
from pointtransfer.transfer.features import extract


def run(cell: DisturbedExtraction, resources: Resources) -> None:
    device, scored = claim_device(resources), open_shapes(cell.scored_on)
    encoder = open_encoder(cell.encoder, open_shapes(cell.fitted_on), device)
    seed_for(cell.encoder.seed, cell.corruption)  # every encoder sees the same disturbed shapes
    part = extract(encoder, scored, device, lambda points: disturb(points, cell.corruption))
    nothing = Part(*(values[:0] for values in part))  # the SVM is fitted on the clean features
    save_features(cell, [nothing, part], scored.classes, scored.points_each)
