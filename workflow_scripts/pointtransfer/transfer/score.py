"""The job that fits a protocol on a target and scores it."""

import logging
import time

from pointtransfer.data.shapes import open_shapes
from pointtransfer.data.sources import refuse_overlap
from pointtransfer.study import components
from pointtransfer.study.records import write_record
from pointtransfer.study.resources import Resources
from pointtransfer.study.training_cells import Transfer
from pointtransfer.training.devices import claim_device
from pointtransfer.training.seeds import seed_for
from pointtransfer.transfer.encoders import open_encoder

log = logging.getLogger(__name__)


def run(cell: Transfer, resources: Resources) -> None:
    started, device = time.monotonic(), claim_device(resources)
    training, scored = open_shapes(cell.fitted_on), open_shapes(cell.scored_on)
    if cell.encoder.pretraining:
        refuse_overlap(cell.encoder.pretraining, scored)
    encoder = open_encoder(cell.encoder, training, device)

    seed_for(cell.encoder.seed, "head")
    fitted = components.load(components.PROTOCOLS[cell.protocol])(cell, encoder, training, device)
    predicted = fitted.predict(scored)
    accuracy = 100 * float((predicted == scored.labels).mean())
    log.debug("Accuracy %.2f%% on %d shapes", accuracy, len(scored))
    write_record(
        cell,
        metrics={"accuracy": accuracy},
        fitted_shapes=len(training),
        scored_shapes=len(scored),
        points=scored.points_each,
        device=device.type,
        seconds=round(time.monotonic() - started, 1),
        history=fitted.history,
        classes=scored.classes,
        ids=scored.ids.tolist(),
        labels=scored.labels.tolist(),
        predicted=predicted.tolist(),
    )
