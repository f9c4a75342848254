"""Memory for large CPU tensors.

The system would map it afresh for each, at a page fault every 4 KB. NumPy asks for huge pages, and
blocks are used again, as on a GPU.
"""

import math
import weakref
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import torch
from torch import Tensor

_LARGE_BYTES = 2**21
_LINE_BYTES = 64
_unused: list[np.ndarray] = []


def empty(shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    size = math.prod(shape) * dtype.itemsize
    if size < _LARGE_BYTES:
        return torch.empty(shape, dtype=dtype)
    block = _block(size + _LINE_BYTES)
    start = -block.ctypes.data % _LINE_BYTES
    lent = block[start : start + size]
    weakref.finalize(lent, _unused.append, block)
    return torch.from_numpy(lent).view(dtype).view(shape).detach()  # or autograd sees a view


def _block(size: int) -> np.ndarray:
    # Each is taken out before it is looked at, since another thread may be looking too.
    others = []
    with suppress(IndexError):
        while len(block := _unused.pop()) != size:
            others.append(block)
        _unused.extend(reversed(others))
        return block
    freed = 0
    while others and freed < size:  # so that no more is held than was once in use
        freed += len(others.pop())
    _unused.extend(reversed(others))
    return np.empty(size, np.uint8)
