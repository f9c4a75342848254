"""Pastes objects from other training scans into a scan, where they were seen."""

from collections.abc import Iterable, Sequence

import numpy as np

from pointtransfer.ops.boxes import bev_iou, inside
from pointtransfer.transforms.scene_batch import Scene

FEWEST_POINTS = 5


class ObjectBank:
    def __init__(self, scenes: Iterable[Scene], most_of_class: Sequence[int]) -> None:
        self.most_of_class, self.points = most_of_class, []
        boxes, labels, homes = [], [], []
        for home, scene in enumerate(scenes):
            held = inside(scene.points[:, :3], scene.boxes).T
            for box, label, is_held in zip(scene.boxes, scene.labels, held, strict=True):
                if label < len(most_of_class) and is_held.sum() >= FEWEST_POINTS:
                    self.points.append(scene.points[is_held])
                    boxes.append(box)
                    labels.append(label)
                    homes.append(home)
        self.boxes = np.array(boxes, np.float32).reshape(-1, 7)
        self.labels, self.homes = np.array(labels, np.int64), np.array(homes, np.int64)

    def paste(self, scene: Scene, home: int, random: np.random.Generator) -> Scene:
        """Into the bank's scene number `home`. Nothing lands on a box of any class."""
        drawn = np.concatenate(
            [
                random.permutation(np.flatnonzero((self.labels == c) & (self.homes != home)))[:most]
                for c, most in enumerate(self.most_of_class)
            ]
        )
        is_free = bev_iou(self.boxes[drawn], scene.boxes).sum(1) == 0
        collides = bev_iou(self.boxes[drawn], self.boxes[drawn]) > 0
        for place in range(len(drawn)):
            is_free[place] &= not (collides[place, :place] & is_free[:place]).any()
        pasted = drawn[is_free]
        is_covered = inside(scene.points[:, :3], self.boxes[pasted]).any(1)
        return Scene(
            np.concatenate([scene.points[~is_covered], *(self.points[at] for at in pasted)]),
            np.concatenate([scene.boxes, self.boxes[pasted]]),
            np.concatenate([scene.labels, self.labels[pasted]]),
        )
