"""Depth images, as ScanNet's exports and SUN RGB-D store them."""

from pathlib import Path

import numpy as np
from PIL import Image

from pointtransfer.data.engine import blaming


def read_depth_image(path: Path) -> np.ndarray:
    """(height, width) integers, as the PNG has them."""
    with blaming(path, SyntaxError), Image.open(path) as image:  # Pillow's error for a broken PNG
        if not image.mode.startswith("I"):
            raise ValueError(f"it is not a 16-bit depth image (its mode is {image.mode})")
        return np.asarray(image)
