"""Mixed precision: products and stored activations in bfloat16, and all else in float32.

Autocast alone would also round coordinates, neighbour distances and batch statistics.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor

_FEWEST_INPUTS = 16  # a narrower product gains nothing, and may be reading coordinates
_is_mixed = ContextVar("is_mixed", default=False)


@contextmanager
def mixed(enabled: bool = True) -> Iterator[None]:
    token = _is_mixed.set(enabled)
    try:
        yield
    finally:
        _is_mixed.reset(token)


@contextmanager
def in_place_of_autocast(points: Tensor) -> Iterator[None]:
    kind = "cuda" if points.is_cuda else "cpu"
    if not torch.is_autocast_enabled(kind):
        yield
        return
    with (
        mixed(torch.get_autocast_dtype(kind) == torch.bfloat16),
        torch.autocast(kind, enabled=False),
    ):
        yield


def of_products(weight: Tensor) -> torch.dtype:
    """For a weight of (outputs, inputs)."""
    is_lowered = _is_mixed.get() and weight.dtype == torch.float32
    return torch.bfloat16 if is_lowered and weight.shape[-1] >= _FEWEST_INPUTS else weight.dtype
