"""The job that stores weights which were trained elsewhere as an encoder like any other."""

import torch

from pointtransfer.cells.training import Encoder
from pointtransfer.core.records import write_record
from pointtransfer.core.resources import Resources
from pointtransfer.models.backbone import Backbone, Decoder
from pointtransfer.models.foreign_weights import fill
from pointtransfer.models.weights import save_encoder
from pointtransfer.pretraining.scratch import device_for_trial, initial_encoder, trial_points


def filled_encoder(cell: Encoder, device: torch.device) -> Backbone:
    """On the CPU, and not yet turned to its up axis."""
    return _filled(cell, device)[0]


def _filled(cell: Encoder, device: torch.device) -> tuple[Backbone, Decoder | None]:
    assert cell.outside
    encoder = initial_encoder(cell, device)
    return encoder, fill(encoder, cell.outside, trial_points(cell, device))


def run(cell: Encoder, resources: Resources) -> None:
    assert cell.outside
    encoder, decoder = _filled(cell, device_for_trial(cell, resources))
    notes = {"encoder_up": cell.outside.up, "outside_sha256": cell.outside.checksum}
    save_encoder(cell.weights, encoder, cell.backbone, cell.digest, decoder, cell.own, **notes)
    write_record(cell)
