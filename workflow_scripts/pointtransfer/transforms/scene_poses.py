"""Random flips, turns and scalings of a scene with its boxes."""

from typing import NamedTuple

import numpy as np
import torch

from pointtransfer.transforms.scene_batch import Scene


class Poses(NamedTuple):
    flipped_axis: int
    degrees: float  # about z, either way
    scaling: float  # either way from 1

    def __call__(self, scene: Scene, random: np.random.Generator) -> Scene:
        angle = np.radians(random.uniform(-self.degrees, self.degrees))
        factor = random.uniform(1 - self.scaling, 1 + self.scaling)
        cos, sin = np.cos(angle), np.sin(angle)
        turn = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
        turn[:, self.flipped_axis] *= random.choice([-1, 1])
        points, boxes, matrix = scene.points.copy(), scene.boxes.copy(), np.float32(factor * turn.T)
        points[:, :3], boxes[:, :3] = points[:, :3] @ matrix, boxes[:, :3] @ matrix
        boxes[:, 3:6] *= factor
        x, y = turn[:2, :2] @ [np.cos(boxes[:, 6]), np.sin(boxes[:, 6])]
        boxes[:, 6] = np.arctan2(y, x)
        return Scene(points, boxes, scene.labels)


INDOOR = Poses(flipped_axis=0, degrees=30, scaling=0.15)
OUTDOOR = Poses(flipped_axis=1, degrees=45, scaling=0.05)


def step_generator() -> np.random.Generator:
    """Drawn from PyTorch's stream, which the training loop seeds at each step."""
    return np.random.default_rng(int(torch.randint(2**62, ())))
