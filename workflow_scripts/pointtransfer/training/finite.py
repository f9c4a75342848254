"""The check that what a trained network gave can be scored."""

from math import inf
from typing import Any

import numpy as np

from pointtransfer.core.errors import Diverged


def require_finite(*arrays: Any, what: str = "the network's output") -> None:
    """Of NumPy or PyTorch. NaN would otherwise pass for the first class, or for no detection."""
    if not all((abs(array) < inf).all() for array in arrays):
        raise Diverged(f"{what} is not finite. Train with a lower 'lr'.")


def require_comparable(features: np.ndarray) -> None:
    """libsvm and t-SNE keep products and squared distances of (rows, channels) in float32."""
    with np.errstate(over="ignore", invalid="ignore"):
        largest = np.float32(4 * np.einsum("nd,nd->n", features, features))
    require_finite(largest, what="the size of the features")
