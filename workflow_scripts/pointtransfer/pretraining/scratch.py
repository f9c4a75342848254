"""No pre-training: the weights from which every strategy with the same seed starts."""

import torch
from torch import Tensor

from pointtransfer.cells.training import Encoder
from pointtransfer.core.records import write_record
from pointtransfer.core.resources import Resources
from pointtransfer.models.backbone import Backbone
from pointtransfer.models.build import build_backbone, build_own
from pointtransfer.models.plain_module import PlainModule
from pointtransfer.models.weights import save_encoder
from pointtransfer.pretraining import contract
from pointtransfer.training.devices import claim_device
from pointtransfer.training.seeds import seed_for

TRIAL_POINTS = 1024


def initial_encoder(cell: Encoder, device: torch.device) -> Backbone:
    """On the CPU. A plugin is first tried on `device`."""
    if cell.own:
        seed_for(cell.seed, "trial")
        points = trial_points(cell, device)
        contract.check_backbone(cell.own.plugin, lambda: _build(cell, device), points)
    seed_for(cell.seed, "encoder")
    return _build(cell, device)


def trial_points(cell: Encoder, device: torch.device) -> Tensor:
    count = cell.pretraining.schedule.points if cell.pretraining else TRIAL_POINTS
    return torch.rand(contract.CLOUDS, count, 3, device=device) - 0.5


def device_for_trial(cell: Encoder, resources: Resources) -> torch.device:
    """A plugin may have no code for a CPU."""
    return claim_device(resources) if cell.own else torch.device("cpu")


def _build(cell: Encoder, device: torch.device) -> Backbone:
    if (own := cell.own) and own.module:
        module = PlainModule(own.plugin, own.module, own.arguments)
        module.find_axes(device)
        return module
    if own:
        return build_own(own.plugin, Backbone, own.arguments, cell.width)  # type: ignore[type-abstract]
    encoder = build_backbone(cell.backbone, cell.width)
    encoder.voxel = cell.voxel
    return encoder


def run(cell: Encoder, resources: Resources) -> None:
    encoder = initial_encoder(cell, device_for_trial(cell, resources))
    save_encoder(cell.weights, encoder, cell.backbone, cell.digest, own=cell.own)
    write_record(cell)
