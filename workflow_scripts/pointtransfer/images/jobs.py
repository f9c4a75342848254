"""The image control's jobs: getting the network, and scoring a layer of it."""

import numpy as np
import torch

from pointtransfer.data.progress import with_progress
from pointtransfer.errors import UserError
from pointtransfer.images import weights
from pointtransfer.images.efficientnet import EfficientNet, Layer
from pointtransfer.images.pets import Images
from pointtransfer.images.pretrain import calibrate, pretrain_stand_in
from pointtransfer.study.data_cells import Selection
from pointtransfer.study.image_cells import ImageEncoder, ImageTransfer
from pointtransfer.study.records import write_record
from pointtransfer.study.resources import Resources
from pointtransfer.training.devices import claim_device
from pointtransfer.training.seeds import seed_for
from pointtransfer.transfer.svm import linear_svm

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


def score(cell: ImageTransfer, resources: Resources) -> None:
    device, dataset = claim_device(resources), Images.open(cell.fitted_on.prepared.folder)
    training, scored = _rows(dataset, cell.fitted_on), _rows(dataset, cell.scored_on)
    net = weights.load(cell.encoder.weights, cell.encoder.digest).to(device)
    if not cell.encoder.source_name:
        seed_for(cell.encoder.seed, "calibration")
        calibrate(net, dataset.images[training], device)
    layer: Layer = "first" if cell.layer == "first" else "last"

    @torch.no_grad()
    def features(rows: np.ndarray) -> np.ndarray:
        batches = np.split(rows, range(BATCH_SIZE, len(rows), BATCH_SIZE))
        parts = [
            net.features(torch.from_numpy(dataset.images[batch]).to(device), layer)
            for batch in with_progress(batches, len(batches), "Encoding batches")
        ]
        return torch.cat(parts).cpu().numpy()

    predicted = linear_svm(features(training), dataset.labels[training]).predict(features(scored))
    write_record(
        cell,
        metrics={"accuracy": 100 * float((predicted == dataset.labels[scored]).mean())},
        fitted_shapes=len(training),
        scored_shapes=len(scored),
        points=cell.schedule.points,
        classes=dataset.classes,
        ids=dataset.ids[scored].tolist(),
        labels=dataset.labels[scored].tolist(),
        predicted=predicted.tolist(),
    )


def _rows(dataset: Images, part: Selection) -> np.ndarray:
    rows = np.flatnonzero(np.isin(dataset.splits, part.splits))
    if not len(rows):
        raise UserError(f"'{part.name}' has no {' or '.join(part.splits)} pictures.")
    return rows
