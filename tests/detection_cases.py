"""Seeded true boxes and noisy detections, which public evaluators have scored too."""

import numpy as np

from pointtransfer.data.detection.camera import Camera
from pointtransfer.data.detection.prepared import Frame
from pointtransfer.tasks.detection.found import Found

NO_POINTS = np.empty((0, 3), np.float32)
PROJECTION = np.array([[721.5377, 0, 610, 45], [0, 721.5377, 173, 0.2], [0, 0, 1, 0.003]])
_COS, _SIN = np.cos(0.015), np.sin(0.015)  # the camera is pitched against the lidar, as KITTI's is
FROM_LIDAR = np.array([[0, -1, 0, 0], [_SIN, 0, -_COS, -0.08], [_COS, 0, _SIN, -0.27]])
CAMERA = Camera(PROJECTION, FROM_LIDAR, (1242, 375))
CAR, WALKER, RIDER = (3.9, 1.6, 1.5), (0.8, 0.6, 1.7), (1.8, 0.6, 1.7)
SIZES = np.array([CAR, WALKER, RIDER, CAR, WALKER, CAR, CAR, RIDER])
MISTAKEN_FOR = np.array([0, 1, 2, 0, 1, 0, 0, 2])


def detect(boxes, labels, classes, random):
    """Each box is found up to three times, more or less well. Some get the wrong class."""
    source = np.repeat(np.arange(len(boxes)), random.choice(4, len(boxes), p=[0.1, 0.5, 0.3, 0.1]))
    found, count = boxes[source].astype(float), len(source)
    error = random.choice([0.02, 0.05, 0.1, 0.4], (count, 1), p=[0.4, 0.3, 0.2, 0.1])
    found[:, :3] += error * random.normal(size=(count, 3)) * found[:, [4, 4, 5]]
    found[:, 3:6] *= np.exp(error * random.normal(size=(count, 3)))
    found[:, 6] += error[:, 0] * random.normal(size=count) + np.pi * random.integers(2, size=count)
    wrong = random.random(count) < 0.15
    labels = np.where(wrong, random.integers(classes, size=count), labels[source])
    scores = random.random(count) / (1 + 10 * error[:, 0] + wrong)
    return Found(found.astype(np.float32), labels, scores.astype(np.float32))


def _crowded(boxes, labels, random):
    """Some boxes get a twin, so that the two compete for detections."""
    twins = np.flatnonzero(random.random(len(boxes)) < 0.2)
    moved = boxes[twins]
    moved[:, :2] += random.normal(0, 0.1, (len(twins), 2)) * moved[:, 4:5]
    return np.vstack([boxes, moved]).astype(np.float32), np.r_[labels, labels[twins]]


def streets(count, seed):
    """Frames and detections on and around every limit of KITTI's, with many equal scores."""
    random, frames, found = np.random.default_rng(seed), [], []
    for number in range(count):
        objects = random.integers(12)
        labels = random.choice(8, objects, p=[0.3, 0.2, 0.2, 0.1, 0.1, 0.04, 0.03, 0.03])
        x = random.uniform(5, 55, objects)
        centres = x, x * random.uniform(-0.7, 0.7, objects), random.normal(-0.9, 0.2, objects)
        sizes = SIZES[labels] * random.uniform(0.85, 1.15, (objects, 3))
        boxes = np.column_stack([*centres, sizes, random.uniform(-np.pi, np.pi, objects)])
        boxes, labels = _crowded(boxes, labels, random)
        objects = len(boxes)
        pixels = CAMERA.heights(boxes).round()
        pixels = np.where(random.random(objects) < 0.1, random.choice([25, 40], objects), pixels)
        truncation = random.choice([0] * 12 + [0.15, 0.16, 0.3, 0.31, 0.5, 0.51], objects)
        occlusion = random.choice(4, objects, p=[0.65, 0.15, 0.15, 0.05])
        visibility = np.column_stack([truncation, occlusion, pixels]).astype(np.float32)
        frames.append(Frame(f"{number:06}", NO_POINTS, boxes, labels, visibility, CAMERA))
        one = detect(boxes, MISTAKEN_FOR[labels], 3, random)
        found.append(one._replace(scores=one.scores.round(2)))
    return found, frames


def rooms(count, seed, classes=3):
    random, frames, found = np.random.default_rng(seed), [], []
    for number in range(count):
        objects = random.integers(7)
        boxes = random.uniform([-2, 1, 0, 0.4, 0.4, 0.4, -4], [2, 5, 1, 2, 2, 2, 4], (objects, 7))
        boxes, labels = _crowded(boxes, random.integers(classes, size=objects), random)
        frames.append(Frame(f"{number:06}", NO_POINTS, boxes, labels))
        found.append(detect(boxes, labels, classes, random))
    return found, frames
