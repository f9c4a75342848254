"""Orders of voxels along curves that fill space, so that a run of voxels lies close together."""

import torch
from torch import Tensor

CURVES = ("z", "z_transposed", "hilbert", "hilbert_transposed")  # transposed: x and y are swapped


def order_along(curve: str, voxels: Tensor) -> Tensor:
    """The rows of (cloud, x, y, z) voxels, sorted by cloud and then along one of `CURVES`.

    Coordinates run from 0 to 2**16 - 1. A cloud's curve fills the least cube of side 2**n that
    holds it, so its order does not depend on the other clouds.
    """
    cloud, x, y, z = voxels.unbind(1)
    axes = [y, x, z] if curve.endswith("_transposed") else [x, y, z]
    reach = torch.zeros_like(cloud).scatter_reduce(0, cloud, voxels[:, 1:].amax(1), "amax")[cloud]
    bits = int(reach.max()).bit_length()
    is_hilbert = curve.startswith("hilbert")
    code = _interleaved(_turned(axes, reach, bits) if is_hilbert else axes, bits)
    if is_hilbert:
        for shift in (1, 2, 4, 8, 16, 32):  # it is a Gray code so far
            code = code ^ (code >> shift)
    return (cloud << 3 * bits | code).argsort()


def _interleaved(axes: list[Tensor], bits: int) -> Tensor:
    code = torch.zeros_like(axes[0])
    for bit in reversed(range(bits)):
        for axis in axes:
            code = code << 1 | (axis >> bit) & 1
    return code


def _turned(axes: list[Tensor], reach: Tensor, bits: int) -> list[Tensor]:
    """Skilling (2004): from the largest octant down, mirror or swap the axes within it."""
    axes = list(axes)
    for bit in reversed(range(1, bits)):
        within = (reach >> bit > 0) * (2**bit - 1)
        for n in range(3):
            mirrored = within * ((axes[n] >> bit) & 1)
            swapped = (axes[0] ^ axes[n]) & (within ^ mirrored)
            axes[n] = axes[n] ^ swapped
            axes[0] = axes[0] ^ swapped ^ mirrored
    return axes
