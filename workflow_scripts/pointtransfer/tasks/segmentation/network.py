"""Labelling a whole scene with a network."""

from dataclasses import replace

import numpy as np
import torch

from pointtransfer.tasks.segmentation.batches import Blocks, Voxels
from pointtransfer.tasks.segmenter import Segmenter
from pointtransfer.training.finite import require_finite


@torch.no_grad()
def label_scene(
    task: Segmenter, feed: Blocks | Voxels, room: int, device: torch.device
) -> tuple[np.ndarray, np.ndarray]:
    """Each point's class and its probability, both (points,)."""
    start, end = feed.rooms.bounds[room]
    predicted, confidence = np.zeros(end - start, np.uint8), np.zeros(end - start, np.float32)
    for clouds, rows, places in replace(feed, chosen=np.array([room])).pieces():
        logits = task.logits(torch.from_numpy(clouds).to(device)).flatten(0, 1)
        require_finite(logits)
        predicted[rows - start] = logits.argmax(1).cpu().numpy()[places]
        confidence[rows - start] = logits.softmax(1).amax(1).cpu().numpy()[places]
    return predicted, confidence
