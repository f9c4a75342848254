"""Each kind of stored model, as a function that labels one tile."""

import numpy as np
import torch

from pointtransfer.data.engine import blaming
from pointtransfer.data.rooms.prepared import Cloud, Rooms
from pointtransfer.registry.components import NETWORKS
from pointtransfer.tasks.segmentation.batches import Blocks, Voxels
from pointtransfer.tasks.segmentation.network import label_scene
from pointtransfer.tasks.segmentation.rivals import MODELS
from pointtransfer.tasks.segmentation.spooling import Labeller
from pointtransfer.tasks.segmenter import Segmenter
from pointtransfer.tasks.stored import Stored

BLOCKS_A_BATCH = 8


def labeller_of(stored: Stored, device: torch.device) -> Labeller:
    if stored.network is not None:
        return _of_network(stored, device)
    with blaming(f"cannot load {stored.path}", KeyError):
        model = MODELS[stored.about["protocol"]].restored(stored.arrays, stored.about)

    def label(tile: Cloud, block_sizes: list[int]) -> tuple[np.ndarray, np.ndarray]:
        shares = model.shares(tile)
        return shares.argmax(1), shares.max(1)

    return label


def _of_network(stored: Stored, device: torch.device) -> Labeller:
    task = stored.filled(Segmenter(stored.encoder, len(stored.classes), stored.frozen)).to(device)
    about = stored.about

    def label(tile: Cloud, block_sizes: list[int]) -> tuple[np.ndarray, np.ndarray]:
        room, only = _as_room(tile, block_sizes), np.array([0])
        feed: Blocks | Voxels = Blocks(room, only, int(about["points"]), BLOCKS_A_BATCH)
        if "scene_voxel" in about:
            voxel, colour = float(about["scene_voxel"]), NETWORKS[about["backbone"]].takes_colour
            feed = Voxels(room, only, voxel, task.encoder.voxel, 1, colour)
        return label_scene(task, feed, 0, device)

    return label


def _as_room(tile: Cloud, block_sizes: list[int]) -> Rooms:
    ends, unnamed = np.cumsum(block_sizes), np.array([""])
    return Rooms(
        points=tile.points,
        colours=tile.colours,
        labels=np.zeros(len(tile.points), np.uint8),
        classes=(),
        names=unnamed,
        scenes=unnamed,
        splits=unnamed,
        bounds=np.array([[0, len(tile.points)]]),
        block_bounds=np.stack([ends - block_sizes, ends], 1),
        block_rooms=np.zeros(len(ends), np.int64),
        dropped_rows=0,
    )
