"""Scenes as a network sees them: in blocks of points, or whole, as voxels."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from pointtransfer.data.batches import IGNORED
from pointtransfer.data.rooms.prepared import FEWEST_BLOCK_POINTS, UNLABELLED, Rooms
from pointtransfer.tasks.segmentation.crops import CROP_VOXELS, crops_of
from pointtransfer.transforms.batch import Batch
from pointtransfer.transforms.scene_points import relit, turned
from pointtransfer.transforms.scene_poses import step_generator

# Clouds to classify, rows of the dataset, and for each row its place among the clouds' points.
Piece = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Blocks:
    """1 m columns of `points` points. Training skips sparse ones; scoring covers every point."""

    rooms: Rooms
    chosen: np.ndarray
    points: int
    batch_size: int
    augment: bool = False

    def examples(self) -> np.ndarray:
        bounds = self._bounds()
        bounds = bounds[bounds[:, 1] - bounds[:, 0] >= FEWEST_BLOCK_POINTS]
        return bounds[[self.rooms.labels[start:end].min() != UNLABELLED for start, end in bounds]]

    def load(self, examples: np.ndarray, positions: Tensor, device: torch.device) -> Batch:
        clouds, labels = [], []
        for start, end in examples[positions.numpy()]:
            drawn = np.resize(torch.randperm(end - start)[: self.points].numpy(), self.points)
            own = self.rooms.labels[start:end]
            if own[drawn].min() == UNLABELLED:  # a batch without a label would have no loss
                drawn[0] = own.argmin()
            cloud = self._block(start, end)[drawn]
            clouds.append(turned(cloud, step_generator()) if self.augment else cloud)
            labels.append(own[drawn])
        return _batch(clouds, labels, device)

    def pieces(self) -> Iterator[Piece]:
        """A block's points are stored shuffled, so each run of them samples the whole block."""
        step = self.points * self.batch_size
        for start, end in self._bounds():
            count = end - start
            filled = np.resize(self._block(start, end), (count + -count % self.points, 3))
            for first in range(0, count, step):
                places = np.arange(min(step, count - first))
                clouds = filled[first : first + step].reshape(-1, self.points, 3)
                yield clouds, start + first + places, places

    def _bounds(self) -> np.ndarray:
        return self.rooms.block_bounds[np.isin(self.rooms.block_rooms, self.chosen)]

    def _block(self, start: int, end: int) -> np.ndarray:
        xyz = np.asarray(self.rooms.points[start:end])
        return xyz - (xyz.min(0) + 0.5) * np.array([1, 1, 0], np.float32)


@dataclass(frozen=True)
class Voxels:
    """One point a voxel, with its colour. Training takes crops; scoring takes whole rooms."""

    rooms: Rooms
    chosen: np.ndarray
    metres: float  # a voxel's side in the room
    network_voxel: float | None  # and in the network's input, if it is another
    batch_size: int
    with_colour: bool = True
    augment: bool = False

    def examples(self) -> np.ndarray:
        """The room of each of an epoch's crops."""
        counts = {room: len(blocks) for room, blocks in self._labelled_blocks.items()}
        return np.repeat([*counts], [crops_of(count, self.metres) for count in counts.values()])

    def load(self, examples: np.ndarray, positions: Tensor, device: torch.device) -> Batch:
        clouds, labels = [], []
        for room in examples[positions.numpy()]:
            rows = self._crop(room)
            cloud, standing, places = self._voxelise(rows, self.augment)
            clouds.append(cloud)
            labels.append(self._label_voxels(rows, standing, places))
        # Repeated points fall into the same voxels, so they change nothing.
        size = max(map(len, clouds))
        labels = [np.pad(own, (0, size - len(own)), constant_values=IGNORED) for own in labels]
        return _batch(
            [np.resize(cloud, (size, cloud.shape[1])) for cloud in clouds], labels, device
        )

    @cached_property
    def _labelled_blocks(self) -> dict[int, list[np.ndarray]]:
        """The bounds of the blocks that hold a label, by room."""
        found = defaultdict(list)
        for bounds, room in zip(self.rooms.block_bounds, self.rooms.block_rooms, strict=True):
            if room in self.chosen and self.rooms.labels[slice(*bounds)].min() != UNLABELLED:
                found[room].append(bounds)
        return found

    def _crop(self, room: int) -> np.ndarray:
        """The rows in a square of full height, around a labelled point of a random block."""
        blocks, points = self._labelled_blocks[room], self.rooms.points
        start, end = blocks[torch.randint(len(blocks), ())]
        labelled = np.flatnonzero(self.rooms.labels[start:end] != UNLABELLED)
        centre = points[start + labelled[int(torch.randint(len(labelled), ()))], :2]
        reach = CROP_VOXELS * self.metres / 2
        # A room can hold millions of points, so only the blocks within reach are read.
        bounds = self.rooms.block_bounds[self.rooms.block_rooms == room]
        gaps = np.abs(np.floor(points[bounds[:, 0], :2]) + 0.5 - centre).max(1) - 0.5
        rows = np.concatenate([np.arange(*block) for block in bounds[gaps <= reach]])
        return rows[np.abs(points[rows, :2] - centre).max(1) <= reach]

    def _label_voxels(
        self, rows: np.ndarray, standing: np.ndarray, places: np.ndarray
    ) -> np.ndarray:
        """Where the point that stands for a voxel has no label, another of its points may."""
        labels, of_points = self.rooms.labels[standing].astype(np.int64), self.rooms.labels[rows]
        fills = (labels[places] == UNLABELLED) & (of_points != UNLABELLED)
        labels[places[fills]] = of_points[fills]
        return labels

    def pieces(self) -> Iterator[Piece]:
        for start, end in self.rooms.bounds[self.chosen]:
            rows = np.arange(start, end)
            cloud, _, places = self._voxelise(rows)
            yield cloud[None], rows, places

    def _voxelise(
        self, rows: np.ndarray, augment: bool = False
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The cloud, the row that stands for each voxel, and each row's voxel."""
        xyz, colours = self.rooms.points[rows] / self.metres, self.rooms.colours[rows]
        if augment:
            random = step_generator()
            xyz, colours = turned(xyz, random), relit(colours, random)
            xyz[:, :2] += random.uniform(0, CROP_VOXELS, 2) - xyz[:, :2].min(0)
        cells = xyz.astype(np.int64)  # rooms start at zero
        keys = np.ravel_multi_index(tuple(cells.T), cells.max(0) + 1)
        _, first, places = np.unique(keys, return_index=True, return_inverse=True)
        centres = (cells[first] + 0.5) * (self.network_voxel or self.metres)
        cloud = np.hstack([centres, colours[first] / 255 - 0.5]) if self.with_colour else centres
        return cloud.astype(np.float32), rows[first], places


def _batch(clouds: list[np.ndarray], labels: list[np.ndarray], device: torch.device) -> Batch:
    stacked = (torch.from_numpy(np.stack(arrays)) for arrays in (clouds, labels))
    points, truth = (tensor.to(device, non_blocking=True) for tensor in stacked)
    return Batch(points, truth.long().masked_fill(truth == UNLABELLED, IGNORED))
