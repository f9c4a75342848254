"""Casts a sensor's rays at things made of blocks, columns and balls."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pointtransfer.core.loops import compiled
from pointtransfer.ops.boxes import bev_iou

BLOCK, COLUMN, BALL = range(3)
# Its shape, then its span from back to front, right to left and bottom to top, each within [0, 1].
Part = tuple[float, float, float, float, float, float, float]
SOLID: Sequence[Part] = ((BLOCK, 0, 1, 0, 1, 0, 1),)


@dataclass(frozen=True, eq=False)
class Thing:
    name: str  # empty if it is never labelled
    box: np.ndarray
    parts: Sequence[Part] = SOLID


@dataclass(frozen=True, eq=False)
class Hits:
    distances: np.ndarray  # one a ray; infinite if it meets nothing
    things: np.ndarray  # one a ray: the index of what it meets, or -1
    seen: np.ndarray  # one a thing: the rays that reach it
    aimed: np.ndarray  # one a thing: the rays that would, if it stood alone


def standing(
    x: float, y: float, bottom: float, size: Sequence[float] | np.ndarray, yaw: float
) -> np.ndarray:
    return np.array([x, y, bottom + size[2] / 2, *size, yaw])


def is_clear(box: np.ndarray, things: Sequence[Thing], gap: float) -> bool:
    widened = box + np.array([0, 0, 0, 2 * gap, 2 * gap, 0, 0])
    return not things or not bev_iou(widened[None], np.array([t.box for t in things])).any()


def cast(things: Sequence[Thing], origin: np.ndarray, directions: np.ndarray) -> Hits:
    """`directions` are (rays, 3) unit vectors."""
    owners = np.arange(len(things)).repeat([len(thing.parts) for thing in things])
    parts = np.array([part for thing in things for part in thing.parts], float)
    boxes = np.array([thing.box for thing in things])
    boxes[:, :3] -= origin
    distances, met, aimed = _cast(boxes, parts, owners, np.ascontiguousarray(directions))
    return Hits(distances, met, np.bincount(met + 1, minlength=len(things) + 1)[1:], aimed)


@compiled
def _cast(
    boxes: np.ndarray, parts: np.ndarray, owners: np.ndarray, directions: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    distances, met = np.full(len(directions), np.inf), np.full(len(directions), -1)
    aimed = np.zeros(len(boxes), np.int64)
    for thing in range(len(boxes)):
        x, y, z, length, width, height, yaw = boxes[thing]
        own, cos, sin = parts[owners == thing], np.cos(yaw), np.sin(yaw)
        # In these coordinates the thing's box is the unit cube.
        start = (
            0.5 - (x * cos + y * sin) / length,
            0.5 - (y * cos - x * sin) / width,
            0.5 - z / height,
        )
        for ray in range(len(directions)):
            a, b, c = directions[ray, 0], directions[ray, 1], directions[ray, 2]
            step = (a * cos + b * sin) / length, (b * cos - a * sin) / width, c / height
            if _enter(start, step, (BLOCK, 0.0, 1.0, 0.0, 1.0, 0.0, 1.0)) == np.inf:
                continue
            nearest = np.inf
            for p in own:
                nearest = min(
                    nearest, _enter(start, step, (int(p[0]), p[1], p[2], p[3], p[4], p[5], p[6]))
                )
            aimed[thing] += nearest < np.inf
            if nearest < distances[ray]:
                distances[ray], met[ray] = nearest, thing
    return distances, met, aimed


@compiled
def _enter(start: tuple[float, ...], step: tuple[float, ...], part: Part) -> float:
    """How far along the ray it enters the part: 0 from within, and infinity if it never does."""
    spans = (part[1], part[2]), (part[3], part[4]), (part[5], part[6])
    round_axes = 0 if part[0] == BLOCK else 2 if part[0] == COLUMN else 3
    near, far = 0.0, np.inf
    a, b, c = 0.0, 0.0, -1.0  # of the quadratic a t² + 2 b t + c, which is 0 on the round surface
    for axis in range(3):
        low, high = spans[axis]
        if axis < round_axes:
            offset, pace = (
                (2 * start[axis] - low - high) / (high - low),
                2 * step[axis] / (high - low),
            )
            a, b, c = a + pace * pace, b + offset * pace, c + offset * offset
        else:
            first, second = (low - start[axis]) / step[axis], (high - start[axis]) / step[axis]
            near, far = max(near, min(first, second)), min(far, max(first, second))
    if round_axes:
        if b * b <= a * c:
            return np.inf
        root = np.sqrt(b * b - a * c)
        near, far = max(near, (-b - root) / a), min(far, (root - b) / a)
    return near if near < far else np.inf
