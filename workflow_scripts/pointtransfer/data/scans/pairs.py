"""Temporal views: two nearby frames of one scan."""

import torch
from torch import Tensor

from pointtransfer.data.scans.prepared import Scans
from pointtransfer.transforms.batch import Batch


def load_pairs(scans: Scans, positions: Tensor, device: torch.device) -> Batch:
    """The B frames at `positions`, then a partner for each: (2B, points, 3), in world metres."""
    low, high = torch.from_numpy(scans.windows[positions.numpy()]).unbind(1)
    partners = low + (torch.rand(len(positions), dtype=torch.float64) * (high - low)).long()
    frames = torch.cat([positions, partners])
    starts = torch.randint(scans.pools.shape[1], frames.shape)
    points = torch.from_numpy(scans.clouds(frames.numpy(), starts.numpy()))
    labels = torch.zeros(len(frames), dtype=torch.int64, device=device)
    return Batch(points.to(device, non_blocking=True), labels)
