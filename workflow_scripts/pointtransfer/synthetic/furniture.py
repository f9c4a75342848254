"""Furnished rooms for the SUN RGB-D stand-in. The camera is above the origin, facing +y."""

import numpy as np

from pointtransfer.synthetic.ray_casting import (
    BALL,
    BLOCK,
    COLUMN,
    SOLID,
    Part,
    Thing,
    is_clear,
    standing,
)

FEWEST, MOST = 2, 8
SIZE_SPREAD = 0.12
ATTEMPTS = 60


def _legs(thickness: float, top: float) -> list[Part]:
    ends = (0, 1 - thickness)
    return [(BLOCK, x, x + thickness, y, y + thickness, 0, top) for x in ends for y in ends]


def _sides(thickness: float, top: float) -> list[Part]:
    return [(BLOCK, 0, 1, y, y + thickness, 0, top) for y in (0, 1 - thickness)]


def _drawers(count: int, bottom: float) -> list[Part]:
    edges = np.linspace(bottom, 0.94, count + 1)
    return [(BLOCK, 0.9, 1, 0.06, 0.94, edges[i] + 0.04, edges[i + 1]) for i in range(count)]


# Each class's usual length, width and height, and its parts.
FURNITURE: dict[str, tuple[tuple[float, float, float], list[Part]]] = {
    "bed": (
        (2.11, 1.62, 0.93),
        [
            (BLOCK, 0, 1, 0, 1, 0.1, 0.58),
            (BLOCK, 0, 0.04, 0, 1, 0, 1),
            *((BALL, 0.05, 0.27, y, y + 0.4, 0.5, 0.76) for y in (0.06, 0.54)),
        ],
    ),
    "table": ((0.79, 1.28, 0.72), [(BLOCK, 0, 1, 0, 1, 0.93, 1), *_legs(0.07, 0.93)]),
    "sofa": (
        (0.92, 1.87, 0.85),
        [(BLOCK, 0, 1, 0, 1, 0.05, 0.5), (BLOCK, 0, 0.27, 0, 1, 0, 1), *_sides(0.11, 0.73)],
    ),
    "chair": (
        (0.59, 0.55, 0.83),
        [(BLOCK, 0, 1, 0, 1, 0.47, 0.56), (BLOCK, 0, 0.12, 0, 1, 0.56, 1), *_legs(0.09, 0.47)],
    ),
    "toilet": (
        (0.70, 0.45, 0.76),
        [
            (BLOCK, 0, 0.3, 0, 1, 0.48, 1),
            (COLUMN, 0.25, 1, 0.08, 0.92, 0.34, 0.55),
            (COLUMN, 0.12, 0.82, 0.22, 0.78, 0, 0.34),
        ],
    ),
    "desk": (
        (0.70, 1.35, 0.74),
        [
            (BLOCK, 0, 1, 0, 1, 0.94, 1),
            (BLOCK, 0, 0.04, 0, 1, 0.4, 0.94),
            (BLOCK, 0, 0.96, 0, 0.32, 0, 0.94),
            *_sides(0.03, 0.94),
        ],
    ),
    "dresser": ((0.53, 1.00, 1.17), [(BLOCK, 0, 0.9, 0, 1, 0, 1), *_drawers(4, 0.04)]),
    "night_stand": (
        (0.50, 0.63, 0.68),
        [(BLOCK, 0, 0.9, 0, 1, 0.25, 1), *_drawers(2, 0.25), *_legs(0.1, 0.25)],
    ),
    "bookshelf": (
        (0.41, 1.07, 1.69),
        [
            (BLOCK, 0, 0.07, 0, 1, 0, 1),
            *_sides(0.03, 1),
            *((BLOCK, 0, 1, 0, 1, z, z + 0.02) for z in np.linspace(0, 0.98, 6)),
        ],
    ),
    "bathtub": (
        (0.77, 1.40, 0.47),
        [
            (BLOCK, 0, 1, 0, 1, 0, 0.2),
            (BLOCK, 0, 0.2, 0, 1, 0, 1),
            (BLOCK, 0.9, 1, 0, 1, 0, 1),
            *_sides(0.06, 1),
        ],
    ),
}
_LAMP: list[Part] = [(COLUMN, 0.42, 0.58, 0.42, 0.58, 0, 0.8), (COLUMN, 0, 1, 0, 1, 0.8, 1)]
_CLUTTER: list[tuple[tuple[float, float, float], list[Part]]] = [
    ((0.35, 0.3, 0.25), [*SOLID]),
    ((0.28, 0.28, 0.35), [(COLUMN, 0, 1, 0, 1, 0, 1)]),
    ((0.45, 0.3, 0.3), [(BALL, 0, 1, 0, 1, 0, 1)]),
    ((0.3, 0.3, 1.5), _LAMP),
]


def furnish(rng: np.random.Generator) -> list[Thing]:
    """Furniture and clutter in front of the camera, and walls around them. The floor is at 0."""
    things: list[Thing] = []
    for name in rng.choice(list(FURNITURE), rng.integers(FEWEST, MOST + 1)):
        _place(str(name), *FURNITURE[name], things, rng)
    for index in rng.integers(len(_CLUTTER), size=rng.integers(4)):
        usual, parts = _CLUTTER[index]
        _place("", usual, parts, things, rng)
    return [*things, *_shell(things, rng), *_oddments(things, rng)]


def _place(
    name: str,
    usual: tuple[float, ...],
    parts: list[Part],
    things: list[Thing],
    rng: np.random.Generator,
) -> None:
    size = usual * rng.uniform(1 - SIZE_SPREAD, 1 + SIZE_SPREAD, 3)
    for _ in range(ATTEMPTS):
        ahead = rng.uniform(1.4 + max(size[:2]) / 2, 5.2)
        box = standing(ahead * rng.uniform(-0.5, 0.5), ahead, 0, size, rng.uniform(-np.pi, np.pi))
        if is_clear(box, things, gap=0.1):
            things.append(Thing(name, box, parts))
            return


def _shell(things: list[Thing], rng: np.random.Generator) -> list[Thing]:
    """The floor, and four walls that just clear the things and the camera."""
    boxes = np.array([thing.box for thing in things])
    shell = [Thing("", standing(0, 0, -1, (40, 40, 1), 0))]
    for yaw in rng.uniform(0, np.pi / 2) + np.arange(4) * np.pi / 2:
        outward, turn = np.array([np.cos(yaw), np.sin(yaw)]), boxes[:, 6] - yaw
        reach = (np.abs(np.cos(turn)) * boxes[:, 3] + np.abs(np.sin(turn)) * boxes[:, 4]) / 2
        face = max(1, (boxes[:, :2] @ outward + reach).max()) + rng.uniform(0.02, 0.5)
        x, y = outward * (face + 0.05)
        shell.append(Thing("", standing(x, y, 0, (0.1, 40, 3), yaw)))
    return shell


def _oddments(things: list[Thing], rng: np.random.Generator) -> list[Thing]:
    """Small things on some of the flat tops."""
    oddments = []
    for thing in things:
        if thing.name in ("table", "desk", "dresser", "night_stand") and rng.random() < 0.5:
            x, y = thing.box[:2] + rng.uniform(-0.1, 0.1, 2)
            box = standing(x, y, thing.box[5], rng.uniform(0.08, 0.25, 3), rng.uniform(0, np.pi))
            oddments.append(Thing("", box))
    return oddments
