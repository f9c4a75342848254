"""The vocabulary that every family is built from: small meshes that span about [-1, 1]³, z up."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Mesh(NamedTuple):
    vertices: np.ndarray  # (n, 3) float
    faces: np.ndarray  # (m, 3) indices into the vertices

    def scaled(self, factors: np.ndarray | float) -> "Mesh":
        return Mesh(self.vertices * factors, self.faces)

    def moved(self, offset: np.ndarray | Sequence[float]) -> "Mesh":
        return Mesh(self.vertices + np.asarray(offset), self.faces)

    def turned(self, angle: float) -> "Mesh":
        """Rotated about the vertical."""
        cos, sin = np.cos(angle), np.sin(angle)
        return Mesh(
            self.vertices @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]), self.faces
        )

    def along(self, axis: int) -> "Mesh":
        """Rotated so that what was vertical lies along `axis`."""
        return Mesh(self.vertices[:, (np.arange(3) + 2 - axis) % 3], self.faces)

    def normalised(self) -> "Mesh":
        """With a centred bounding box whose diagonal is 1."""
        low, high = self.vertices.min(0), self.vertices.max(0)
        return self.moved(-(low + high) / 2).scaled(1 / float(np.linalg.norm(high - low)))


def join(meshes: Sequence[Mesh]) -> Mesh:
    starts = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes[:-1]])
    return Mesh(
        np.concatenate([mesh.vertices for mesh in meshes]),
        np.concatenate([mesh.faces + start for mesh, start in zip(meshes, starts, strict=True)]),
    )


def lathe(profile: Sequence[tuple[float, float]], sides: int, sweep: float = 2 * np.pi) -> Mesh:
    """The surface that a line of (radius, height) points sweeps about the vertical."""
    radius, height = np.array(profile).T[:, :, None]
    # Half a step of phase and a longer radius put the sides of a box on the axes, at 1.
    angle = np.linspace(0, sweep, sides + 1) + np.pi / sides
    radius = radius / np.cos(sweep / sides / 2)
    grid = np.stack(np.broadcast_arrays(radius * np.cos(angle), radius * np.sin(angle), height), -1)
    vertices, index = np.unique(grid.reshape(-1, 3).round(6), axis=0, return_inverse=True)
    index = index.reshape(grid.shape[:2])
    a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]
    faces = np.stack([a, b, c, a, c, d], -1).reshape(-1, 3)
    return Mesh(vertices, faces[(faces != np.roll(faces, 1, axis=1)).all(1)])


_SOLID = [(0, -1), (1, -1), (1, 1), (0, 1)]
_POINTED = [(0, -1), (1, -1), (0, 1)]
_RING = [(1, -1), (1, 1), (0.7, 0), (1, -1)]

BOX = lathe(_SOLID, 4)
CYLINDER = lathe(_SOLID, 8)
CONE = lathe(_POINTED, 8)
PYRAMID = lathe(_POINTED, 4)
SPHERE = lathe([(0, -1), (0.8, -0.6), (1, 0), (0.8, 0.6), (0, 1)], 7)
BOWL = lathe([(0, -1), (0.7, -0.5), (1, 1)], 8)
TRAY = lathe(_SOLID[:-1], 4)

BULKY = {
    "box": BOX,
    "cylinder": CYLINDER,
    "cone": CONE,
    "pyramid": PYRAMID,
    "sphere": SPHERE,
    "bowl": BOWL,
    "tray": TRAY,
}
SLENDER = {
    "slab": BOX.scaled(np.array([1.3, 1.3, 0.08])),
    "disc": CYLINDER.scaled(np.array([1.3, 1.3, 0.08])),
    "leg": BOX.scaled(np.array([0.22, 0.22, 1.8])),
    "torus": lathe(_RING, 8).scaled(np.array([1.3, 1.3, 0.2])),
    "handle": lathe(_RING, 5, sweep=np.pi).scaled(np.array([1.4, 1.4, 0.2])),
}
PARTS = BULKY | SLENDER
