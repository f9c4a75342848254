"""Invents a depth video: a camera walks round a generated room."""

from collections.abc import Iterator, Sequence

import numpy as np

from pointtransfer.data.scans.frames import Frame, rays
from pointtransfer.synthetic.furnishing import furnish

WIDTH, HEIGHT = 80, 60
# ScanNet's field of view, with an eighth of its pixels a side.
INTRINSICS = np.array([[72, 0, 39.5, 0], [0, 72, 29.5, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
RAYS = rays(INTRINSICS, *np.divmod(np.arange(WIDTH * HEIGHT), WIDTH))
TURN_PER_FRAME = np.radians(0.6)  # so that the two ends of a pair still overlap
NOISE_PER_METRE = 0.002
UNMEASURED_SHARE = 0.03


def render_room(numbers: Sequence[int], rng: np.random.Generator) -> Iterator[Frame]:
    """The frames of these numbers, from one walk through one room."""
    width, length = rng.uniform(3, 4, 2)
    boxes = _boxes(width, length, rng)
    start, sense = rng.uniform(0, 2 * np.pi), rng.choice([-1, 1])
    for number in numbers:
        heading = start + sense * TURN_PER_FRAME * number
        # It keeps to the side it looks away from, clear of the tall furniture along the walls.
        x, y = width / 2 - 0.8 * np.cos(heading), length / 2 - 0.8 * np.sin(heading)
        sway = np.sin(start + number / 15)
        pose = _pose((x, y, 1.5 + 0.05 * sway), heading, tilt=0.42 + 0.08 * sway)
        depth = _render(boxes, pose) * rng.normal(1, NOISE_PER_METRE, len(RAYS))
        depth[np.isinf(depth) | (rng.random(len(RAYS)) < UNMEASURED_SHARE)] = 0
        yield Frame(number, depth.reshape(HEIGHT, WIDTH).astype(np.float32), INTRINSICS, pose)


def _boxes(width: float, length: float, rng: np.random.Generator) -> np.ndarray:
    """(boxes, 3, 2): the two ends of every box on each of the room's axes."""
    corners = np.array([[0, 0, 0], [width, 0, 0], [width, length, 0], [0, length, 0]])
    quarter_turn = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]])
    return np.concatenate(
        [
            np.linalg.matrix_power(quarter_turn, thing.wall) @ np.array(thing.boxes)
            + corners[thing.wall, :, None]
            for thing in furnish(width, length, rng.uniform(2.6, 3.0), rng)
        ]
    )


def _pose(position: tuple[float, float, float], heading: float, tilt: float) -> np.ndarray:
    """Of a level camera that looks `tilt` radians below the horizon."""
    right = np.array([np.sin(heading), -np.cos(heading), 0])
    forward = np.array([np.cos(heading), np.sin(heading), -np.tan(tilt)]) * np.cos(tilt)
    pose = np.eye(4)
    pose[:3] = np.stack([right, np.cross(forward, right), forward, np.array(position)], 1)
    return pose


def _render(boxes: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """Each pixel's depth, or inf. A ray is in a box while it is between its ends on every axis."""
    directions = (pose[:3, :3] @ RAYS.T).astype(np.float32)
    slowness = 1 / np.where(directions == 0, np.float32(1e-9), directions)
    depth = np.full(len(RAYS), np.inf, np.float32)
    for ends in (boxes - pose[:3, 3, None]).astype(np.float32):
        one, other = ends[:, :1] * slowness, ends[:, 1:] * slowness
        enters, leaves = np.minimum(one, other).max(0), np.maximum(one, other).min(0)
        np.minimum(depth, enters, out=depth, where=(enters > 0) & (enters <= leaves))
    return depth
