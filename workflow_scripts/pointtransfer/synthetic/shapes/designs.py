"""What procedural shapes are built with: random choices that a class shares, and placed parts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from pointtransfer.synthetic.shapes.parts import BOX, CYLINDER, Mesh

Option = TypeVar("Option")
Point = Sequence[float] | np.ndarray

SPREAD = 0.13  # standard deviation of the logarithm of a length, within a class


@dataclass(frozen=True)
class Design:
    """The choices for one shape. `common` is seeded by its class, and `own` by the shape.

    Nothing that `own` gives may decide how many draws `common` makes, or the class would change.
    """

    common: np.random.Generator
    own: np.random.Generator

    def size(self, low: float, high: float) -> float:
        """Log-uniform between classes, and varying a little within one."""
        typical = low * (high / low) ** self.common.random()
        return typical * math.exp(SPREAD * self.own.standard_normal())

    def share(self, low: float, high: float) -> float:
        """Uniform between classes, and never outside the limits."""
        place = self.common.random() + 0.6 * SPREAD * self.own.standard_normal()
        return low + (high - low) * min(max(place, 0), 1)

    def count(self, low: int, high: int) -> int:
        return low + int(self.common.random() * (high + 1 - low))

    def has(self, chance: float) -> bool:
        return self.common.random() < chance

    def pick(self, *options: Option) -> Option:
        return options[self.count(0, len(options) - 1)]


def block(x: float, y: float, low: float, high: float, part: Mesh = BOX) -> Mesh:
    """The part on the vertical axis, with half-sides `x` and `y`, between two heights."""
    return Mesh(part.vertices * (x, y, (high - low) / 2) + (0, 0, (high + low) / 2), part.faces)


def rod(start: Point, end: Point, radius: float, part: Mesh = CYLINDER) -> Mesh:
    """The part, with its vertical axis running from `start` to `end`."""
    x, y, z = half = np.subtract(end, start) / 2
    heading, slope = math.atan2(y, x), math.atan2(z, math.hypot(x, y))
    cos, sin, rise = radius * math.cos(heading), radius * math.sin(heading), math.sin(slope)
    axes = [(-sin, cos, 0), (-cos * rise, -sin * rise, radius * math.cos(slope)), (x, y, z)]
    return Mesh(part.vertices @ np.array(axes) + (half + start), part.faces)


def mirrored(part: Mesh, axis: int = 1) -> list[Mesh]:
    """The part and its mirror image."""
    return [part, part.scaled(np.where(np.arange(3) == axis, -1, 1))]


def at_corners(part: Mesh, x: float, y: float) -> list[Mesh]:
    return [part.moved((a, b, 0)) for a in (-x, x) for b in (-y, y)]


def in_ring(part: Mesh, count: int) -> list[Mesh]:
    return [part.turned(2 * math.pi * place / count) for place in range(count)]


def extruded(outline: Sequence[tuple[float, float]], half_width: float) -> Mesh:
    """A convex (x, z) outline, drawn out along y."""
    count, (x, z) = len(outline), np.array(outline).T
    vertices = np.column_stack([[*x, *x], np.repeat([-half_width, half_width], count), [*z, *z]])
    edges = [(a, (a + 1) % count) for a in range(count)]
    faces = [face for a, b in edges for face in ((a, b, b + count), (a, b + count, a + count))]
    faces += [(end, end + a, end + a + 1) for end in (0, count) for a in range(1, count - 1)]
    return Mesh(vertices, np.array(faces))


def leaves(centres: np.ndarray, size: float, rng: np.random.Generator) -> Mesh:
    """A small triangle at each of the (n, 3) centres, so that samples fill a volume."""
    vertices = centres[:, None] + rng.normal(0, size, (len(centres), 3, 3))
    return Mesh(vertices.reshape(-1, 3), np.arange(3 * len(centres)).reshape(-1, 3))
