"""How compiled CPU kernels are declared and called."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numba
import torch
from torch import Tensor

TILE_VALUES = 2**19  # temporaries of this size stay in cache and cause no page faults


def has_kernels(tensor: Tensor) -> bool:
    return tensor.device.type == "cpu"


def kernel(function: Callable[..., None], parallel: bool = True) -> Callable[..., None]:
    """Compile a loop over arrays, to be called with tensors on as many threads as PyTorch uses."""
    # Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
    compiled = numba.njit(function, parallel=parallel, cache=True, fastmath={"contract", "reassoc"})

    @functools.wraps(function)
    def launch(*arguments: Any) -> None:
        _share_threads(torch.get_num_threads())
        compiled(*(a.detach().numpy() if isinstance(a, Tensor) else a for a in arguments))

    return launch


serial_kernel = functools.partial(kernel, parallel=False)


@functools.lru_cache(maxsize=1)
def _share_threads(count: int) -> None:
    numba.set_num_threads(min(count, numba.config.NUMBA_NUM_THREADS))
    torch.set_num_threads(count)  # starting numba's pool resets OpenMP's count


def tiles(count: int, values_each: int) -> Iterator[slice]:
    """Cut `count` items into runs that fit the cache."""
    step = max(1, TILE_VALUES // values_each)
    return (slice(start, start + step) for start in range(0, count, step))
