"""The job that pre-trains an encoder on pairs of depth frames."""

import torch
from torch import Tensor

from pointtransfer.data.batches import Batch
from pointtransfer.data.scans.pairs import load_pairs
from pointtransfer.data.scans.prepared import Scans
from pointtransfer.data.strl_views import frame_view
from pointtransfer.pretraining.pretrain import fit
from pointtransfer.pretraining.strategy import Source
from pointtransfer.study.resources import Resources
from pointtransfer.study.training_cells import Encoder


def run(cell: Encoder, resources: Resources) -> None:
    assert cell.pretraining
    scans = Scans.open(cell.pretraining.source.prepared.folder)
    source = Source(0, cell.pretraining.schedule.points, is_temporal=True)
    magnitudes = cell.pretraining.magnitudes

    def load_views(scans: Scans, positions: Tensor, device: torch.device) -> Batch:
        return frame_view(load_pairs(scans, positions, device), magnitudes)

    fit(cell, resources, scans, source, load_views, dropped_frames=scans.dropped_frames)
