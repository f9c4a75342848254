"""The image control's jobs: getting the network, and extracting its features."""

import numpy as np
import torch

from pointtransfer.cells.data import Selection
from pointtransfer.cells.images import ImageEncoder, ImageExtraction
from pointtransfer.core.errors import UserError
from pointtransfer.core.progress import with_progress
from pointtransfer.core.records import write_record
from pointtransfer.core.resources import Resources
from pointtransfer.data.pets import Images
from pointtransfer.models import efficientnet_weights as weights
from pointtransfer.models.efficientnet import EfficientNet, Layer
from pointtransfer.pretraining.pictures import calibrate, pretrain_stand_in
from pointtransfer.tasks.classification.feature_files import Part, save_features
from pointtransfer.training.devices import claim_device
from pointtransfer.training.seeds import seed_for

BATCH_SIZE = 32


def make_encoder(cell: ImageEncoder, resources: Resources) -> None:
    seed_for(cell.seed, "encoder")
    if not cell.trained:
        net = EfficientNet(cell.width)
    elif cell.stand_in_size:
        net = pretrain_stand_in(cell.width, cell.stand_in_size, cell.seed, claim_device(resources))
    else:
        net = weights.download_pretrained()
    weights.save(cell.weights, net, cell.digest)
    write_record(cell)


def extract(cell: ImageExtraction, resources: Resources) -> None:
    device, dataset = claim_device(resources), Images.open(cell.fitted_on.prepared.folder)
    training, scored = _rows(dataset, cell.fitted_on), _rows(dataset, cell.scored_on)
    net = weights.load(cell.encoder.weights).to(device)
    if not cell.encoder.source_name:
        seed_for(cell.encoder.seed, "calibration")
        calibrate(net, dataset.images[training], device)

    @torch.no_grad()
    def features(rows: np.ndarray, layer: Layer) -> np.ndarray:
        batches = np.split(rows, range(BATCH_SIZE, len(rows), BATCH_SIZE))
        parts = [
            net.features(torch.from_numpy(dataset.images[batch]).to(device), layer)
            for batch in with_progress(batches, len(batches), "Encoding batches")
        ]
        return torch.cat(parts).cpu().numpy()

    parts = [
        Part(
            features(rows, "first"), features(rows, "last"), dataset.labels[rows], dataset.ids[rows]
        )
        for rows in (training, scored)
    ]
    save_features(cell, parts, dataset.classes, cell.fitted_on.prepared.points)


def _rows(dataset: Images, part: Selection) -> np.ndarray:
    rows = np.flatnonzero(np.isin(dataset.splits, part.splits))
    if not len(rows):
        raise UserError(f"'{part.name}' has no {' or '.join(part.splits)} pictures.")
    return rows
