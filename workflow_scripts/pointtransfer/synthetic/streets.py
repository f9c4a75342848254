"""Streets for the KITTI stand-ins, and the lidar that scans them. A street runs along x."""

from collections.abc import Callable, Sequence

import numpy as np

from pointtransfer.synthetic.ray_casting import (
    BALL,
    BLOCK,
    COLUMN,
    Hits,
    Part,
    Thing,
    cast,
    is_clear,
    standing,
)

GROUND = -1.73  # the lidar is at height 0
ELEVATIONS = np.radians(np.linspace(2, -20, 32))
STEP_DEGREES = 0.25
REACH_METRES, NOISE_METRES, LOST_SHARE = 80, 0.015, 0.03
HALF_WIDTH = 12  # road users keep within this of the middle
SIZE_SPREAD = 0.1
ATTEMPTS = 60

_WHEELS: list[Part] = [
    (BALL, x, x + 0.17, y, y + 0.14, 0, 0.4) for x in (0.1, 0.72) for y in (0, 0.86)
]
# Each class's share of the road users, its usual length, width and height, and its parts.
ROAD_USERS: dict[str, tuple[float, tuple[float, float, float], list[Part]]] = {
    "Car": (
        0.5,
        (3.9, 1.6, 1.56),
        [
            (BLOCK, 0.01, 0.99, 0.02, 0.98, 0.15, 0.6),
            (BLOCK, 0.08, 0.66, 0.08, 0.92, 0.6, 0.99),
            *_WHEELS,
        ],
    ),
    "Pedestrian": (
        0.25,
        (0.8, 0.6, 1.73),
        [
            (COLUMN, 0.02, 0.3, 0.15, 0.48, 0, 0.48),
            (COLUMN, 0.62, 0.98, 0.52, 0.85, 0, 0.48),
            (COLUMN, 0.28, 0.68, 0.02, 0.98, 0.46, 0.85),
            (BALL, 0.42, 0.7, 0.34, 0.66, 0.85, 1),
        ],
    ),
    "Cyclist": (
        0.2,
        (1.76, 0.6, 1.73),
        [
            *((BALL, x, x + 0.39, 0.44, 0.56, 0, 0.4) for x in (0, 0.61)),
            (COLUMN, 0.36, 0.54, 0.15, 0.85, 0.15, 0.56),
            (BALL, 0.3, 0.62, 0.08, 0.92, 0.5, 0.88),
            (BLOCK, 0.55, 0.78, 0.02, 0.98, 0.6, 0.66),
            (BALL, 0.5, 0.63, 0.33, 0.67, 0.86, 1),
        ],
    ),
    "Van": (
        0.05,
        (5.1, 1.9, 2.2),
        [
            (BLOCK, 0.01, 0.99, 0.02, 0.98, 0.12, 0.52),
            (BLOCK, 0.01, 0.82, 0.03, 0.97, 0.52, 0.99),
            *_WHEELS,
        ],
    ),
}


def street(
    rng: np.random.Generator,
    span: tuple[float, float],
    users: int,
    allowed: Callable[[np.ndarray], bool],
) -> list[Thing]:
    """Road users, poles and bushes over a span of x, where `allowed`; then walls and the ground."""
    things: list[Thing] = []

    def place(name: str, size: Sequence[float] | np.ndarray, parts: list[Part]) -> None:
        for _ in range(ATTEMPTS):
            x, y = rng.uniform(*span), rng.uniform(-HALF_WIDTH, HALF_WIDTH)
            # Most traffic follows the road, one way or the other.
            follows = name != "Pedestrian" and rng.random() < 0.7
            yaw = (
                rng.normal(np.pi * rng.integers(2), 0.1) if follows else rng.uniform(-np.pi, np.pi)
            )
            box = standing(x, y, GROUND, size, yaw)
            if allowed(box) and is_clear(box, things, gap=0.3):
                things.append(Thing(name, box, parts))
                return

    shares = [share for share, _, _ in ROAD_USERS.values()]
    for name in rng.choice(list(ROAD_USERS), users, p=shares):
        _, usual, parts = ROAD_USERS[name]
        place(str(name), usual * rng.uniform(1 - SIZE_SPREAD, 1 + SIZE_SPREAD, 3), parts)
    for _ in range(rng.poisson((span[1] - span[0]) / 8)):
        thickness = rng.uniform(0.1, 0.35)
        place("", (thickness, thickness, rng.uniform(2.5, 6)), [(COLUMN, 0, 1, 0, 1, 0, 1)])
    for _ in range(rng.poisson((span[1] - span[0]) / 12)):
        place("", rng.uniform((0.8, 0.8, 0.6), (2.2, 1.6, 1.5)), [(BALL, 0, 1, 0, 1, -0.4, 1)])
    ground = Thing("", standing(0, 0, GROUND - 1, (1e4, 1e4, 1), 0))
    return [*things, *_walls(rng, span), ground]


def _walls(rng: np.random.Generator, span: tuple[float, float]) -> list[Thing]:
    walls = []
    for side in (-1, 1):
        x = span[0] - 20
        while x < span[1] + 20:
            length, y = rng.uniform(5, 18), side * (HALF_WIDTH + rng.uniform(3, 6))
            size = (length, 0.4, rng.uniform(1.5, 8))
            walls.append(Thing("", standing(x + length / 2, y, GROUND, size, 0)))
            x += length + rng.uniform(0, 6)
    return walls


def beams(degrees: float) -> np.ndarray:
    """(rays, 3) unit vectors, over that much of a turn about straight ahead."""
    turn, rise = np.meshgrid(
        np.radians(np.arange(-degrees / 2, degrees / 2, STEP_DEGREES)), ELEVATIONS
    )
    rays = np.cos(rise) * np.cos(turn), np.cos(rise) * np.sin(turn), np.sin(rise)
    return np.stack(rays, -1).reshape(-1, 3)


def scan(
    things: Sequence[Thing],
    shades: np.ndarray,
    pose: np.ndarray,
    rays: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, Hits]:
    """What a lidar at the 4 × 4 `pose` sees, in its axes. `shades` is each thing's reflectance."""
    hits = cast(things, pose[:3, 3], rays @ pose[:3, :3].T)
    kept = (hits.distances < REACH_METRES) & (rng.random(len(rays)) > LOST_SHARE)
    ranges = rng.normal(hits.distances[kept], NOISE_METRES)
    reflectance = rng.normal(shades[hits.things[kept]], 0.05).clip(0, 0.99)
    return np.column_stack([rays[kept] * ranges[:, None], reflectance]).astype("<f4"), hits


def shade(things: Sequence[Thing], rng: np.random.Generator) -> np.ndarray:
    """Reflectances that say nothing of the class."""
    return rng.uniform(0.05, 0.6, len(things))
