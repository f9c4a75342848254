"""The job that pre-trains an encoder on pairs of lidar scans."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from pointtransfer.cells.training import Encoder
from pointtransfer.core.resources import Resources
from pointtransfer.data.detection.drives import Drives
from pointtransfer.models.lidar_voxels import Area
from pointtransfer.pretraining.pretrain import fit
from pointtransfer.pretraining.strategy import Source
from pointtransfer.transforms import boxes, scene_poses
from pointtransfer.transforms.batch import Batch
from pointtransfer.transforms.scene_batch import Scene, padded
from pointtransfer.transforms.strl_views import USUAL


def run(cell: Encoder, resources: Resources) -> None:
    assert cell.pretraining
    scans = Drives.open(cell.pretraining.source.prepared.folder)
    least = cell.pretraining.schedule.points
    source = Source(0, least, is_temporal=True, is_lidar=True)
    fit(cell, resources, scans, source, partial(load_views, least))


def load_views(least: int, scans: Drives, positions: Tensor, device: torch.device) -> Batch:
    """A view of each scan at `positions`, then one of a partner in that scan's frame."""
    random, firsts = scene_poses.step_generator(), positions.tolist()
    pairs = [(at, at) for at in firsts] + [(random.choice(scans.window(at)), at) for at in firsts]
    views = [view(scans.points(int(at), frame_of=home), least, random) for at, home in pairs]
    points = padded(views, torch.nan).to(device, non_blocking=True)
    return Batch(points, torch.zeros(len(points), dtype=torch.int64, device=device))


def view(points: np.ndarray, least: int, random: np.random.Generator) -> np.ndarray:
    """In metres. Crop and cutout leave `least` of the points that the grid holds, or do nothing."""
    points = points[Area().holds(torch.tensor(points)).numpy()]
    if len(points) > least:
        xyz = torch.tensor(points[None, :, :3]).mT.contiguous()
        present = torch.ones(1, len(points), dtype=torch.bool)
        for remove in (boxes.crop, boxes.cutout):
            present = remove(xyz, present, least, USUAL.box_chance)
        points = points[present[0].numpy()]
    return scene_poses.OUTDOOR(Scene(points, np.zeros((0, 7)), np.zeros(0)), random).points
