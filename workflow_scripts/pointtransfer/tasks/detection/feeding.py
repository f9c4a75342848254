"""Brings prepared frames to a detector, to train it and to find boxes."""

import numpy as np
import torch
from torch import Tensor

from pointtransfer.core.progress import with_progress
from pointtransfer.data.batches import Loader
from pointtransfer.data.detection.prepared import Frames
from pointtransfer.tasks.detection.detector import Detector
from pointtransfer.tasks.detection.found import Found
from pointtransfer.transforms.scene_batch import Scene, Scenes
from pointtransfer.transforms.scene_poses import step_generator

_NOTHING = Found(np.zeros((0, 7), np.float32), np.zeros(0, np.int64), np.zeros(0, np.float32))


def loader(detector: Detector, training: Frames, augment: bool) -> Loader:
    everyone = (_scene(training, at) for at in range(len(training)))
    change = detector.augmentation(everyone) if augment else lambda scene, at, random: scene

    def load(frames: Frames, positions: Tensor, device: torch.device) -> Scenes:
        random = step_generator()
        scenes = [change(_scene(frames, at), at, random) for at in positions.tolist()]
        return Scenes.of([detector.fitted(scene, random) for scene in scenes], device)

    return load


@torch.no_grad()
def find_all(detector: Detector, frames: Frames, batch: int, device: torch.device) -> list[Found]:
    """A frame's boxes do not depend on the other frames. One with no points has none."""
    detector.eval()
    found, parts = [], torch.arange(len(frames)).split(batch)
    for positions in with_progress(parts, len(parts), "Finding boxes in batches"):
        scenes = [_scene(frames, at) for at in positions.tolist()]
        fitted = [detector.fitted(scene, np.random.default_rng(0)) for scene in scenes]
        pairs = zip(detector.detect(Scenes.of(fitted, device).points), scenes, strict=True)
        found += [boxes if len(scene.points) else _NOTHING for boxes, scene in pairs]
    return found


def _scene(frames: Frames, position: int) -> Scene:
    frame = frames[position]
    return Scene(frame.points, frame.boxes, frame.labels)
