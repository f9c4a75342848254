"""PV-RCNN (Shi et al., 2020): voxels propose boxes, and keypoints refine them."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from pointtransfer.config.schedules import LidarSchedule
from pointtransfer.data.detection.prepared import Frames
from pointtransfer.models.lidar_backbone import LidarBackbone
from pointtransfer.models.lidar_voxels import Area
from pointtransfer.ops.boxes import suppress
from pointtransfer.tasks.detection.anchors import KINDS, AnchorHead, Guesses
from pointtransfer.tasks.detection.bev import BevNetwork, stack_slices
from pointtransfer.tasks.detection.detector import Augmentation, Detector, Term
from pointtransfer.tasks.detection.found import Found
from pointtransfer.tasks.detection.keypoints import Keypoints, foreground_loss
from pointtransfer.tasks.detection.kitti_ap import kitti_ap
from pointtransfer.tasks.detection.pasting import ObjectBank
from pointtransfer.tasks.detection.refinement import (
    Refinement,
    refined,
    refinement_terms,
    sample_proposals,
)
from pointtransfer.training.finite import require_finite
from pointtransfer.transforms import scene_poses
from pointtransfer.transforms.scene_batch import Scene, Scenes

TRAINING_VOXELS, TESTING_VOXELS = 16_000, 40_000
# Among how many anchors, the most that are kept, and the overlap that suppresses.
TRAINING_PROPOSALS, TESTING_PROPOSALS = (9000, 512, 0.8), (1024, 100, 0.7)
LEAST_CONFIDENCE, SUPPRESS_AT = 0.1, 0.1
PASTED = (15, 10, 10)  # of each class
NORM_MOMENTUM = 0.01


class PvRcnn(Detector):
    def __init__(self, encoder: LidarBackbone, schedule: LidarSchedule) -> None:
        super().__init__()
        self.encoder: LidarBackbone = encoder
        self.area = Area(encoder.voxel, schedule.ahead, schedule.aside)
        self.sampled = schedule.proposals
        self.bird_eye = BevNetwork(encoder)
        self.anchors = AnchorHead(self.bird_eye.width, self.area)
        self.keypoints = Keypoints(encoder, self.bird_eye.inputs, self.area, schedule.points)
        self.refinement = Refinement(encoder, self.keypoints.width)
        self.weights = {"anchor_class": 1, "anchor_box": 2, "direction": 0.2, "keypoint": 1}
        self.weights |= {"confidence": 1, "refined_box": 1, "corners": 1}

    def norm_momentum(self, done: float) -> float:
        return NORM_MOMENTUM

    def fitted(self, scene: Scene, random: np.random.Generator) -> Scene:
        """Shuffled, since voxels and groups take their first points."""
        is_near = self.area.holds(torch.tensor(scene.boxes)).numpy()
        scene = scene.keeping(is_near & (scene.labels < len(KINDS)))
        return scene._replace(points=scene.points[random.permutation(len(scene.points))])

    def augmentation(self, training: Iterable[Scene]) -> Augmentation:
        bank = ObjectBank(training, PASTED)
        return lambda scene, at, random: scene_poses.OUTDOOR(bank.paste(scene, at, random), random)

    def score(self, found: Sequence[Found], frames: Frames) -> dict[str, float]:
        return kitti_ap(found, frames, tuple(KINDS))

    def terms(self, scenes: Scenes) -> dict[str, Term]:
        guesses, xyz, rows, foreground = self._first_stage(scenes.points, TRAINING_VOXELS)
        pairs = zip(
            self.anchors.propose(guesses, *TRAINING_PROPOSALS), scenes.truths(), strict=True
        )
        sampled = [sample_proposals(*pair, self.sampled) for pair in pairs]
        proposals, boxes, ious = map(torch.stack, zip(*sampled, strict=True))
        logits, offsets = self.refinement(xyz, rows, proposals)
        return {
            **self.anchors.terms(guesses, scenes),
            "keypoint": foreground_loss(xyz, foreground, scenes),
            **refinement_terms(logits, offsets, proposals, boxes, ious),
        }

    def detect(self, points: Tensor) -> list[Found]:
        guesses, xyz, rows, _ = self._first_stage(points, TESTING_VOXELS)
        proposed, labels = zip(*self.anchors.propose(guesses, *TESTING_PROPOSALS), strict=True)
        proposals = pad_sequence([*proposed], batch_first=True, padding_value=1)
        logits, offsets = self.refinement(xyz, rows, proposals)
        require_finite(logits, offsets)
        scenes = zip(refined(offsets, proposals), labels, logits.sigmoid(), strict=True)
        return [_confident(*(part.cpu().numpy() for part in scene)) for scene in scenes]

    def _first_stage(self, points: Tensor, voxels: int) -> tuple[Guesses, Tensor, Tensor, Tensor]:
        clouds = self.area.clouds(points)
        volumes = list(self.encoder.volumes(clouds, self.area, voxels))
        stacked = stack_slices(volumes[-1], len(clouds), self.area)
        return self.anchors(self.bird_eye(stacked)), *self.keypoints(clouds, volumes, stacked)


def _confident(boxes: np.ndarray, labels: np.ndarray, scores: np.ndarray) -> Found:
    """Boxes past the last label only filled up the batch."""
    sure = np.flatnonzero(scores[: len(labels)] >= LEAST_CONFIDENCE)
    kept = sure[suppress(boxes[sure], scores[sure], SUPPRESS_AT)]
    return Found(boxes[kept], labels[kept], scores[kept])
