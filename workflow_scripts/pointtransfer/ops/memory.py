"""Memory for large CPU tensors.

The system would map it afresh for each, at a page fault every 4 KB. NumPy asks for huge pages, and
blocks are used again, as on a GPU.
"""

import math
import threading
import weakref
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

_LARGE_BYTES = 2**21
_LINE_BYTES = 64
_SLACK = 1.15  # times the most that was ever in use, which may be held


@dataclass
class _Blocks:
    unused: deque[np.ndarray] = field(default_factory=deque)  # the longest unused first
    held: int = 0
    most_used: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)

    def take(self, size: int) -> np.ndarray:
        with self.lock:  # blocks come back at any time, but only to the end
            sizes = [len(self.unused[place]) for place in range(len(self.unused))]
            self.most_used = max(self.most_used, self.held - sum(sizes) + size)
            if size in sizes:
                place = len(sizes) - 1 - sizes[::-1].index(size)
                block = self.unused[place]
                del self.unused[place]
                return block
            self.held += size
            while self.unused and self.held > _SLACK * self.most_used:
                self.held -= len(self.unused.popleft())
            return np.empty(size, np.uint8)


_blocks = _Blocks()


def empty(shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    size = math.prod(shape) * dtype.itemsize
    if size < _LARGE_BYTES:
        return torch.empty(shape, dtype=dtype)
    block = _blocks.take(size + _LINE_BYTES)
    start = -block.ctypes.data % _LINE_BYTES
    lent = block[start : start + size]
    weakref.finalize(lent, _blocks.unused.append, block)
    return torch.from_numpy(lent).view(dtype).view(shape).detach()  # or autograd sees a view
