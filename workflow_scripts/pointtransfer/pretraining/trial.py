"""What `pointtransfer plan` tries of the user's backbones and weights, before any job."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import torch

from pointtransfer.cells.training import Encoder
from pointtransfer.cells.transfer import Transfer
from pointtransfer.core.cell import Cell
from pointtransfer.core.resources import Resources
from pointtransfer.models.backbone import Backbone
from pointtransfer.models.plain_module import PlainModule
from pointtransfer.pretraining import contract
from pointtransfer.pretraining.outside import filled_encoder
from pointtransfer.pretraining.scratch import initial_encoder
from pointtransfer.registry.plugins import NeedsGpu
from pointtransfer.training.devices import claim_device


def try_out(cells: Iterable[Cell], device_name: str) -> Iterator[str]:
    """A line for each backbone and each file of weights. Raises what their jobs would."""
    is_for_elsewhere = device_name == "cuda" and not torch.cuda.is_available()
    device = claim_device(Resources(device="cpu" if is_for_elsewhere else device_name))
    tried: dict[Encoder, Backbone | None] = {}
    for cell in cells:
        encoder = cell.encoder if isinstance(cell, Transfer) else cell
        if not (isinstance(encoder, Encoder) and (encoder.own or encoder.outside)):
            continue
        bare = replace(encoder, seed=0, pretraining=None, swept=())
        if bare not in tried:
            try:
                tried[bare] = (filled_encoder if bare.outside else initial_encoder)(bare, device)
            except NeedsGpu:
                if not is_for_elsewhere:
                    raise
                tried[bare] = None
            yield _summary(bare, tried[bare])
        if network := tried[bare]:
            contract.check_pairing(network, encoder.pretraining)
            if isinstance(cell, Transfer) and cell.task.labels_points:
                network.decoder()


def _summary(cell: Encoder, network: Backbone | None) -> str:
    if network is None:
        return f"{cell.backbone} needs a GPU, so its first job will try it."
    if cell.outside:
        return f"The weights '{cell.outside.name}' fit {cell.backbone}."
    said = f"{cell.backbone} works on a trial batch, and gives {network.feature_width:,} features"
    if not isinstance(network, PlainModule):
        return f"{said}."
    layers = [
        f"{tap.text} ({axes.width:,}, {'pooled' if axes.points is None else 'by point'})"
        for tap, axes in dict(zip(network.taps, network.axes, strict=True)).items()
    ]
    return f"{said}. Its layers and their channels: {', '.join(layers)}."
