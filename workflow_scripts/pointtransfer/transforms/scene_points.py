"""Random changes to a crop of a scene that leave its points' classes as they are."""

import numpy as np

SCALING = 0.15  # either way from 1
BRIGHTNESS, TINT = 0.3, 0.05  # likewise, for all of a colour's channels and for each


def turned(xyz: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """(n, 3), turned about z by any angle, perhaps mirrored, and scaled a little."""
    angle = random.uniform(0, 2 * np.pi)
    cos, sin = np.cos(angle), np.sin(angle)
    turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) * [random.choice([-1, 1]), 1, 1]
    return xyz @ (turn * random.uniform(1 - SCALING, 1 + SCALING)).astype(np.float32)


def relit(colours: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """(n, 3), from 0 to 255, as in another light."""
    gains = random.uniform(1 - BRIGHTNESS, 1 + BRIGHTNESS) * random.uniform(1 - TINT, 1 + TINT, 3)
    return (colours * gains).clip(0, 255)
