"""Invents a small furnished room, as a scanner would see it."""

from typing import NamedTuple

import numpy as np

POINTS_PER_FLOOR_M2 = 250
NOISE_METRES = 0.006
COLOURS = {
    "ceiling": (215, 213, 205),
    "floor": (125, 115, 100),
    "wall": (195, 190, 175),
    "beam": (185, 183, 178),
    "column": (175, 172, 165),
    "window": (135, 165, 195),
    "door": (140, 95, 55),
    "table": (180, 145, 95),
    "chair": (60, 70, 105),
    "sofa": (135, 60, 60),
    "bookcase": (100, 80, 55),
    "board": (235, 238, 238),
    "clutter": (110, 135, 105),
}
# Furniture is sampled more densely than the shell, or so few points would not show its shape.
SHELL = ("ceiling", "floor", "wall")
FURNITURE_DENSITY = 1.7

Span = tuple[float, float]
Box = tuple[Span, Span, Span]


class Thing(NamedTuple):
    """Boxes measured along a wall, away from it and up. Walls are numbered anticlockwise."""

    name: str
    wall: int
    boxes: list[Box]


def scan_room(rng: np.random.Generator) -> list[tuple[str, np.ndarray]]:
    """Each object's class, and its rows of x, y, z, r, g, b."""
    # Just short of whole metres, so that the far walls get no sliver of a column to themselves.
    width, depth = rng.choice([3, 4], 2) - rng.uniform(0.1, 0.25, 2)
    things = furnish(width, depth, rng.uniform(2.6, 3.0), rng)
    shares = np.array(
        [
            _faces(thing.boxes)[2].sum() * (1 if thing.name in SHELL else FURNITURE_DENSITY)
            for thing in things
        ]
    )
    counts = np.ceil(shares / shares.sum() * POINTS_PER_FLOOR_M2 * width * depth).astype(int)
    axes, mirror = [*rng.permutation(2), 2], [*rng.choice([-1, 1], 2), 1]
    origin, light = [*rng.uniform(-20, 20, 2), 0], rng.uniform(0.8, 1.1)
    scanned = []
    for thing, count in zip(things, counts, strict=True):
        along, away, z = _sample(thing.boxes, count, rng).T
        x, y = [
            (along, away),
            (width - away, along),
            (width - along, depth - away),
            (away, depth - along),
        ][thing.wall]
        xyz = np.stack([x, y, z], 1)[:, axes] * mirror + rng.normal(
            origin, NOISE_METRES, (count, 3)
        )
        colour = rng.normal(rng.normal(COLOURS[thing.name], 12) * light, 8, (count, 3))
        scanned.append((thing.name, np.hstack([xyz, colour.clip(0, 255).round()])))
    return scanned


def furnish(width: float, depth: float, height: float, rng: np.random.Generator) -> list[Thing]:
    def span(low: float, high: float, size: float) -> Span:
        size *= rng.uniform(0.85, 1)
        start = rng.uniform(low, high - size)
        return start, start + size

    door, board = span(0.35, 1.35, 0.9), span(1.4, width - 0.1, 1.2)
    window, sofa = span(0.4, depth - 0.4, 1.4), span(0.5, depth - 0.5, 1.5)
    shelves, beam = span(0.8, width - 0.5, 1.1), span(0.7, width - 0.7, 0.3)
    table = span(0.6, width - 0.9, 1.1), span(1.2, depth - 0.6, 0.8)
    chair, pile = span(*table[0], 0.45), span(*table[0], 0.3)
    front, column = table[1][0], rng.uniform(0.25, 0.35)
    sill, top, tall = rng.uniform(0.9, 1.1), rng.uniform(0.7, 0.78), rng.uniform(1.5, 2.0)
    seat, back = (front - 0.5, front - 0.05), (front - 0.5, front - 0.5)
    shelf_boxes: list[Box] = [(shelves, (0, 0.35), (z, z)) for z in np.linspace(0.1, tall, 4)]
    shelf_boxes += [((end, end), (0, 0.35), (0, tall)) for end in shelves]
    beam_boxes: list[Box] = [(beam, (0, depth), (height - 0.3, height - 0.3))]
    beam_boxes += [((side, side), (0, depth), (height - 0.3, height)) for side in beam]
    return [
        Thing("ceiling", 0, [((0, width), (0, depth), (height, height))]),
        Thing("floor", 0, [((0, width), (0, depth), (0, 0))]),
        Thing("wall", 0, _wall(width, height, [(door, (0, 2.05)), (board, (1, 1.9))])),
        Thing("wall", 1, _wall(depth, height, [(window, (sill, 2.3))])),
        Thing("wall", 2, _wall(width, height, [(shelves, (0, tall))])),
        Thing("wall", 3, _wall(depth, height, [((0, column), (0, height))])),
        Thing("beam", 0, beam_boxes),
        Thing("column", 3, [((0, column), (0, column), (0, height))]),
        Thing("window", 1, [(window, (-0.05, -0.05), (sill, 2.3))]),
        Thing("door", 0, [(door, (0.06, 0.06), (0, 2.05))]),
        Thing("table", 0, [(*table, (top - 0.03, top)), *_legs(*table, top)]),
        Thing("chair", 0, [(chair, seat, (0.42, 0.46)), (chair, back, (0.46, 0.95))]),
        Thing("sofa", 1, [(sofa, (0.25, 0.75), (0.1, 0.4)), (sofa, (0.1, 0.25), (0.4, 0.8))]),
        Thing("bookcase", 2, shelf_boxes),
        Thing("board", 0, [(board, (0.03, 0.03), (1, 1.9))]),
        Thing("clutter", 0, [(pile, span(*table[1], 0.3), (top, top + rng.uniform(0.15, 0.35)))]),
        Thing("clutter", 3, [(span(0.5, depth - 0.6, 0.35), (0.1, 0.4), (0, 0.4))]),
    ]


def _wall(length: float, height: float, holes: list[tuple[Span, Span]]) -> list[Box]:
    """The panels around whatever hides the wall. The holes are in order along it."""
    panels: list[Box] = []
    start = 0.0
    for along, (low, high) in holes:
        panels.append(((start, along[0]), (0, 0), (0, height)))
        panels += [(along, (0, 0), (0, low)), (along, (0, 0), (high, height))]
        start = along[1]
    return [*panels, ((start, length), (0, 0), (0, height))]


def _legs(along: Span, away: Span, height: float) -> list[Box]:
    return [((x - 0.02, x + 0.02), (y - 0.02, y + 0.02), (0, height)) for x in along for y in away]


def _faces(boxes: list[Box]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each box's corner and size, and the area of its faces across each axis."""
    low, high = np.array(boxes, float).transpose(2, 0, 1)
    size = high - low
    # A flat box has one face, not two.
    return low, size, np.roll(size, 1, 1) * np.roll(size, 2, 1) * np.where(size > 0, 2, 1)


def _sample(boxes: list[Box], count: int, rng: np.random.Generator) -> np.ndarray:
    low, size, areas = _faces(boxes)
    box, axis = np.divmod(rng.choice(areas.size, count, p=areas.ravel() / areas.sum()), 3)
    within = rng.random((count, 3))
    within[np.arange(count), axis] = rng.integers(2, size=count)
    return low[box] + within * size[box]
