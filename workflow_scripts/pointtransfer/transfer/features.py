"""The job that extracts an encoder's pooled first and last layers, once for every use of them."""

import torch
from torch import Tensor

from pointtransfer.data.shapes import open_shapes
from pointtransfer.data.sources import refuse_overlap
from pointtransfer.study.resources import Resources
from pointtransfer.study.training_cells import Extraction
from pointtransfer.training.devices import claim_device
from pointtransfer.transfer.encoders import open_encoder
from pointtransfer.transfer.feature_files import Part, save_features
from pointtransfer.transfer.inference import infer


def run(cell: Extraction, resources: Resources) -> None:
    device = claim_device(resources)
    training, scored = open_shapes(cell.fitted_on), open_shapes(cell.scored_on)
    if cell.encoder.pretraining:
        refuse_overlap(cell.encoder.pretraining, scored)
    encoder = open_encoder(cell.encoder, training, device)

    def both_layers(points: Tensor) -> Tensor:
        return torch.cat([*encoder.encode(points, pooled=[1, encoder.depth]).pooled.values()], 1)

    parts, width = [], encoder.widths[0]
    for shapes in (training, scored):
        features = infer(both_layers, shapes, device)
        parts.append(Part(features[:, :width], features[:, width:], shapes.labels, shapes.ids))
    save_features(cell, parts, scored.classes, scored.points_each)
