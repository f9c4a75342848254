"""The job that pre-trains an encoder on pairs of depth frames."""

import torch
from torch import Tensor

from pointtransfer.cells.training import Encoder
from pointtransfer.core.resources import Resources
from pointtransfer.data.scans.pairs import load_pairs
from pointtransfer.data.scans.prepared import Scans
from pointtransfer.pretraining.pretrain import fit
from pointtransfer.pretraining.strategy import Source
from pointtransfer.transforms.batch import Batch
from pointtransfer.transforms.strl_views import frame_view


def run(cell: Encoder, resources: Resources) -> None:
    assert cell.pretraining
    scans = Scans.open(cell.pretraining.source.prepared.folder)
    source = Source(0, cell.pretraining.schedule.points, is_temporal=True)
    magnitudes = cell.pretraining.magnitudes

    def load_views(scans: Scans, positions: Tensor, device: torch.device) -> Batch:
        return frame_view(load_pairs(scans, positions, device), magnitudes)

    fit(cell, resources, scans, source, load_views, dropped_frames=scans.dropped_frames)
