"""Pictures of clouds, seen from above and aside, with the nearer points brighter."""

import base64
import io

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

PIXELS = 512
MOST_POINTS = 20_000
BLUE = (0.2, 0.55, 0.85)


def of_shape(xyz: np.ndarray, colours: ArrayLike = BLUE, reach: float = 1.05) -> Image.Image:
    """`reach` is the distance from the origin to the picture's edge."""
    return _draw(xyz / reach, colours, 25, PIXELS)


def of_room(xyz: np.ndarray, colours: np.ndarray) -> Image.Image:
    """Without its top quarter, or the ceiling would hide the rest."""
    low, high = xyz.min(0), xyz.max(0)
    kept = xyz[:, 2] <= high[2] - (high[2] - low[2]) / 4
    centred = (xyz[kept] - (low + high) / 2) / (np.linalg.norm(high - low) / 2 or 1)
    return _draw(centred, colours[kept], 55, PIXELS)


def as_base64(picture: Image.Image) -> str:
    content = io.BytesIO()
    picture.quantize(128).save(content, "png")
    return base64.b64encode(content.getvalue()).decode()


def _draw(xyz: np.ndarray, colours: ArrayLike, elevation: float, pixels: int) -> Image.Image:
    every = -(-len(xyz) // MOST_POINTS)
    xyz, colours = xyz[::every], np.broadcast_to(colours, xyz.shape)[::every]
    turn, tilt = np.radians([35, elevation])
    right = np.array([np.cos(turn), np.sin(turn), 0])
    towards = np.array([*np.cos(tilt) * np.array([np.sin(turn), -np.cos(turn)]), np.sin(tilt)])
    side, nearness = 2 * pixels, xyz @ towards  # twice the size, and then halved, smooths edges
    places = (1 + xyz @ np.stack([right, np.cross(right, towards)], 1)) * side / 2
    light = 0.45 + 0.6 * (nearness - nearness.min()) / (np.ptp(nearness) or 1)
    fills = (255 * colours * light[:, None]).clip(0, 255).astype(int)
    radius = side * min(0.016, 0.4 / len(xyz) ** 0.5)
    order = nearness.argsort()
    picture = Image.new("RGB", (side, side), "white")
    pen = ImageDraw.Draw(picture)
    for place, fill in zip(places[order].tolist(), fills[order].tolist(), strict=True):
        pen.circle(place, radius, tuple(fill))
    return picture.reduce(2)
