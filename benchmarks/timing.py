"""What the benchmarks of networks share."""

import functools
import math
import statistics
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
from torch.utils.flop_counter import FlopCounterMode

from pointtransfer.ops import pairs
from pointtransfer.ops.linear import product


def seconds(work: Callable[[], object], at_least: float = 0.5) -> float:
    """The median of as many runs as fill the time, after one that compiles and allocates."""
    work()
    times: list[float] = []
    while sum(times) < at_least:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


@functools.cache
def peak(dtype: torch.dtype = torch.float32) -> float:
    """The operations a second of a large matrix product, on this process's threads."""
    rows, weight = torch.randn(2048, 1024).to(dtype), torch.randn(1024, 1024).to(dtype)
    return 2 * rows.numel() * 1024 / seconds(lambda: product(rows, weight))


def operations(work: Callable[[], object]) -> int:
    """In the matrix products that it really runs."""
    sparse = []

    def counted(kernel: Callable[..., None]) -> Callable[..., None]:
        def run(rows: torch.Tensor, *others: Any) -> None:
            *_, target, _, out = others
            sparse.append(2 * len(target) * rows.shape[1] * out.shape[-1])
            kernel(rows, *others)

        return run

    of_onednn = {
        torch.ops.mkldnn._linear_pointwise: lambda rows, weight, *_, **__: (
            2 * math.prod(rows) * weight[0]
        ),
        torch.ops.aten.mkldnn_linear_backward_weights: lambda left, right, *_, **__: (
            2 * math.prod(left) * right[1]
        ),
    }
    kernels = {name: counted(getattr(pairs, name)) for name in ("add_mapped", "sum_outer")}
    counter = FlopCounterMode(display=False, custom_mapping=of_onednn)
    with counter, mock.patch.multiple(pairs, **kernels):
        work()
    return counter.get_total_flops() + sum(sparse)
