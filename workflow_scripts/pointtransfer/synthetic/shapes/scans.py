"""What a depth sensor makes of a shape that stands in a room."""

import numpy as np

from pointtransfer.data.sampling import sample
from pointtransfer.io.geometry import Shape
from pointtransfer.synthetic.shapes.families import draw_shape
from pointtransfer.synthetic.shapes.parts import BOX, Mesh

POINTS = 2048

# Raising any of these makes the scans harder. Lengths are shares of the shape's diagonal.
NOISE = 0.005
MOST_BOX_SHIFT = 0.1
BACKGROUND_POINTS = 600  # on each of floor, wall and neighbour, before hiding and cropping
WALL_CHANCE = 0.3
NEIGHBOUR_CHANCE = 0.3

BOX_MARGIN = 0.08
PIXEL = 0.04
SEEN_DEPTH = 0.12  # how far behind a pixel's nearest point others are still seen
SQUARE = Mesh(BOX.vertices * [1, 1, 0], BOX.faces)


def scan(shape: Mesh, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Points (POINTS, 3), z up, and which of them (POINTS,) are background."""
    shape = shape.turned(rng.uniform(0, 2 * np.pi))
    low, high = shape.vertices.min(0), shape.vertices.max(0)
    own = _points_on(shape, 2 * POINTS, rng)
    around = [_points_on(each, BACKGROUND_POINTS, rng) for each in _surroundings(low, high, rng)]
    xyz = np.concatenate([own, *around])

    shift = rng.uniform(-MOST_BOX_SHIFT, MOST_BOX_SHIFT, 3)
    shift[2] = min(shift[2], 0)  # so that some floor is always in the box
    boxed = ((xyz > low + shift - BOX_MARGIN) & (xyz < high + shift + BOX_MARGIN)).all(1)
    kept = np.flatnonzero(boxed & visible(xyz, elevation=rng.uniform(0.2, 0.8)))
    # Where too few are left some repeat, and the noise then sets them apart.
    rows = rng.permutation(np.resize(rng.permutation(kept), POINTS))
    return xyz[rows] + rng.normal(0, NOISE, (POINTS, 3)), rows >= len(own)


def _points_on(mesh: Mesh, count: int, rng: np.random.Generator) -> np.ndarray:
    return sample(Shape(*mesh), count, rng)


def _surroundings(low: np.ndarray, high: np.ndarray, rng: np.random.Generator) -> list[Mesh]:
    """A floor, and perhaps a wall and a neighbour, around the box from `low` to `high`."""
    found = [SQUARE.scaled(0.5).moved([0, 0, low[2]])]
    if rng.random() < WALL_CHANCE:
        found.append(SQUARE.along(1).scaled(0.5).moved([0, high[1], low[2] + 0.5]))
    if rng.random() < NEIGHBOUR_CHANCE:
        side = rng.choice([low[0] - 0.2, high[0] + 0.2])
        found.append(draw_shape(f"neighbour {rng.integers(100)}", rng).moved([side, 0, 0]))
    return found


def visible(xyz: np.ndarray, elevation: float) -> np.ndarray:
    """A depth test for a distant sensor that looks along y, and down by `elevation` radians."""
    cos, sin = np.cos(elevation), np.sin(elevation)
    view = xyz @ np.array([[1, 0, 0], [0, sin, cos], [0, cos, -sin]])
    column, row = ((view[:, :2] - view[:, :2].min(0)) / PIXEL).astype(int).T
    pixel, depth = column * (row.max() + 1) + row, view[:, 2]
    nearest = np.full(pixel.max() + 1, np.inf)
    np.minimum.at(nearest, pixel, depth)
    return depth < nearest[pixel] + SEEN_DEPTH
