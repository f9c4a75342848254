"""The job that pre-trains an encoder on pairs of depth frames."""

from functools import partial

import torch
from torch import Tensor

from pointtransfer.cells.training import Encoder
from pointtransfer.config.schedules import Magnitudes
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
    load = partial(load_views, cell.pretraining.magnitudes)
    fit(cell, resources, scans, source, load, dropped_frames=scans.dropped_frames)


def load_views(by: Magnitudes, scans: Scans, positions: Tensor, device: torch.device) -> Batch:
    """A view of each frame at `positions`, then one of a partner."""
    return frame_view(load_pairs(scans, positions, device), by)
