"""VoteNet (Qi et al., 2019): seeds vote for centres, and clusters of votes propose boxes."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pointtransfer.config.schedules import DetectorSchedule
from pointtransfer.data.detection.prepared import Frames
from pointtransfer.models.abstraction import SetAbstraction
from pointtransfer.models.backbone import Backbone
from pointtransfer.models.units import Chain, Linear, units
from pointtransfer.ops.boxes import hulls, inside, suppress
from pointtransfer.ops.neighbours import take
from pointtransfer.ops.sampling import farthest
from pointtransfer.tasks.detection.detector import Augmentation, Detector, Term
from pointtransfer.tasks.detection.found import Found
from pointtransfer.tasks.detection.indoor_ap import indoor_ap
from pointtransfer.training.finite import require_finite
from pointtransfer.transforms import scene_poses
from pointtransfer.transforms.scene_batch import NO_BOX, Scene, Scenes

# Length, width and height in metres, for each of SUN RGB-D's classes.
TEMPLATES = {
    "bed": (2.114, 1.620, 0.927),
    "table": (0.791, 1.280, 0.718),
    "sofa": (0.924, 1.867, 0.845),
    "chair": (0.592, 0.553, 0.827),
    "toilet": (0.699, 0.454, 0.756),
    "desk": (0.695, 1.346, 0.736),
    "dresser": (0.529, 1.003, 1.173),
    "night_stand": (0.501, 0.632, 0.683),
    "bookshelf": (0.405, 1.071, 1.689),
    "bathtub": (0.766, 1.398, 0.473),
}
CLASSES, BINS = len(TEMPLATES), 12
BIN = 2 * math.pi / BINS
MOST_CLUSTERS = 256
POSITIVE_WITHIN, NEGATIVE_BEYOND = 0.3, 0.6
OBJECTNESS_WEIGHTS = (0.2, 0.8)
BOXES_A_SEED = 3
LEAST_OBJECTNESS, FEWEST_POINTS, SUPPRESS_AT = 0.05, 5, 0.25
_OUTPUTS = (2, 3, BINS, BINS, CLASSES, 3 * CLASSES, CLASSES)


class Proposals(NamedTuple):
    """Each is (batch, seeds or clusters, ...)."""

    seeds: Tensor
    votes: Tensor
    clusters: Tensor
    objectness: Tensor
    centres: Tensor
    heading_logits: Tensor
    heading_residuals: Tensor  # in half bins
    size_logits: Tensor
    size_residuals: Tensor  # (..., classes, 3), in shares of the template
    class_logits: Tensor


class VoteNet(Detector):
    templates: Tensor

    def __init__(self, encoder: Backbone, schedule: DetectorSchedule) -> None:
        super().__init__()
        self.encoder: Backbone = encoder
        self.points, wide, narrow = schedule.points, encoder.feature_width, encoder.scaled(128)
        self.vote = nn.Sequential(Chain(*units(wide, wide, wide)), Linear(wide, 3 + wide))
        self.cluster = SetAbstraction(0.3, 16, wide, narrow, narrow, narrow)
        self.head = nn.Sequential(Chain(*units(*[narrow] * 3)), Linear(narrow, sum(_OUTPUTS)))
        self.register_buffer("templates", torch.tensor([*TEMPLATES.values()]), persistent=False)
        self.weights = {"vote": 10, "objectness": 5, "centre": 10, "covered_centre": 10}
        self.weights |= {"heading_bin": 1, "size_template": 1, "class": 1}
        self.weights |= {"heading_residual": 10, "size_residual": 10}

    def norm_momentum(self, done: float) -> float:
        """It halves every ninth of the run: 20 epochs of 180."""
        return max(0.001, 0.5 ** (1 + int(9 * done)))

    def fitted(self, scene: Scene, random: np.random.Generator) -> Scene:
        """Too few points are repeated. A scene with none gets the camera's own place."""
        points = scene.points if len(scene.points) else np.zeros((1, 3), np.float32)
        return scene._replace(
            points=points[np.resize(random.permutation(len(points)), self.points)]
        )

    def augmentation(self, training: Iterable[Scene]) -> Augmentation:
        return lambda scene, position, random: scene_poses.INDOOR(scene, random)

    def score(self, found: Sequence[Found], frames: Frames) -> dict[str, float]:
        return indoor_ap(found, frames, frames.classes)

    def propose(self, points: Tensor) -> Proposals:
        last = self.encoder.depth
        features = self.encoder.encode(points, per_point=[last])
        seeds, rows = features.xyz[last], features.per_point[last]
        offsets, residuals = self.vote(rows).tensor_split([3], 2)
        votes, rows = seeds + offsets, functional.normalize(rows + residuals, dim=2)
        count = min(MOST_CLUSTERS, -(-seeds.shape[1] // 2))
        clusters = take(votes, farthest(votes if self.training else seeds, count))
        outputs = self.head(self.cluster(votes, rows, clusters)).split(_OUTPUTS, 2)
        made = Proposals(seeds, votes, clusters, *outputs)
        sizes = made.size_residuals.unflatten(2, (CLASSES, 3))
        return made._replace(centres=clusters + made.centres, size_residuals=sizes)

    def terms(self, scenes: Scenes) -> dict[str, Term]:
        return losses(self.propose(scenes.points), scenes, self.templates)

    def detect(self, points: Tensor) -> list[Found]:
        made = self.propose(points)
        require_finite(*made)
        parts = points, decode(made, self.templates), made.objectness.softmax(2)[..., 1]
        scenes = (part.cpu().numpy() for part in (*parts, made.class_logits.softmax(2)))
        return list(map(best_of_each_class, *scenes))


def losses(made: Proposals, scenes: Scenes, templates: Tensor) -> dict[str, Term]:
    is_real, centres = scenes.labels != NO_BOX, scenes.boxes[..., :3]

    def squared_distances(points: Tensor) -> Tensor:
        squared = (points[:, :, None] - centres[:, None]).square().sum(3)
        return squared.where(is_real[:, None], torch.inf)

    gaps, nearest = squared_distances(made.clusters.detach()).min(2)
    is_positive, is_negative = gaps < POSITIVE_WITHIN**2, gaps > NEGATIVE_BEYOND**2
    boxes, labels = take(scenes.boxes, nearest), take(scenes.labels, nearest).clamp(min=0)
    turns = boxes[..., 6] / BIN
    bins = turns.round().long() % BINS
    to_centres = squared_distances(made.centres)
    of_positives = {
        "centre": to_centres.amin(2),
        "heading_bin": _cross_entropy(made.heading_logits, bins),
        "size_template": _cross_entropy(made.size_logits, labels),
        "class": _cross_entropy(made.class_logits, labels),
        "heading_residual": _huber(
            _pick(made.heading_residuals, bins), 2 * (turns - turns.round())
        ),
        "size_residual": _huber(
            _pick(made.size_residuals, labels), boxes[..., 3:6] / templates[labels] - 1
        ).mean(2),
    }
    weights = centres.new_tensor(OBJECTNESS_WEIGHTS)[is_positive.long()]
    objectness = weights * _cross_entropy(made.objectness, is_positive.long())
    return {name: Term.over(values, is_positive) for name, values in of_positives.items()} | {
        "vote": _vote_loss(made, scenes),
        "objectness": Term.over(objectness, is_positive | is_negative),
        "covered_centre": Term.over(to_centres.amin(1), is_real),
    }


def decode(made: Proposals, templates: Tensor) -> Tensor:
    """(batch, proposals, 7) boxes, in metres and radians."""
    bins, kinds = made.heading_logits.argmax(2), made.size_logits.argmax(2)
    yaws = (bins + _pick(made.heading_residuals, bins) / 2) * BIN
    sizes = templates[kinds] * (1 + _pick(made.size_residuals, kinds)).clamp(min=0)
    return torch.cat([made.centres, sizes, yaws[..., None]], 2)


def best_of_each_class(
    points: np.ndarray, boxes: np.ndarray, objectness: np.ndarray, chances: np.ndarray
) -> Found:
    """Suppression within each predicted class. What is left enters every class's list."""
    is_likely = (objectness > LEAST_OBJECTNESS) & (inside(points, boxes).sum(0) >= FEWEST_POINTS)
    kinds = np.where(is_likely, chances.argmax(1), NO_BOX)
    rivals = (np.flatnonzero(kinds == kind) for kind in range(CLASSES))
    kept = np.concatenate(
        [at[suppress(hulls(boxes[at]), objectness[at], SUPPRESS_AT, in_3d=True)] for at in rivals]
    )
    scores = objectness[kept, None] * chances[kept]
    return Found(boxes[kept].repeat(CLASSES, 0), np.arange(scores.size) % CLASSES, scores.ravel())


def _vote_loss(made: Proposals, scenes: Scenes) -> Term:
    held = np.stack([*map(inside, made.seeds.cpu().numpy(), scenes.boxes.cpu().numpy())])
    holds = torch.from_numpy(held).to(scenes.boxes.device) & (scenes.labels != NO_BOX)[:, None]
    holds &= holds.cumsum(2) <= BOXES_A_SEED
    errors = (made.votes[:, :, None] - scenes.boxes[:, None, :, :3]).abs().sum(3)
    return Term.over(errors.where(holds, torch.inf).amin(2), holds.any(2))


def _pick(values: Tensor, index: Tensor) -> Tensor:
    """From (batch, clusters, choices, ...), each cluster's own choice."""
    return take(values.flatten(0, 1), index.flatten()).unflatten(0, index.shape)


def _cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return -_pick(logits.log_softmax(2), labels)


def _huber(predicted: Tensor, true: Tensor) -> Tensor:
    return functional.huber_loss(predicted, true, reduction="none")
