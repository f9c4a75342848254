"""One batch on several processes, with the result that one process would get.

Every process draws the same batch and the same views. Each encodes its own share of the clouds,
with batch statistics pooled over all shares. The outputs are then gathered, so heads and losses
see the whole batch: every contrastive negative, and the same dropout.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, distributed

from pointtransfer.ops.normalisation import Moments

_on_a_share = ContextVar("on_a_share", default=False)


def processes() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def leads() -> bool:
    """Whether this is the process that writes files."""
    return processes() == 1 or distributed.get_rank() == 0


def is_on_a_share() -> bool:
    return _on_a_share.get()


def shared(function: Callable[[Tensor], list[Tensor]], clouds: Tensor) -> list[Tensor]:
    """`function(clouds)`, whose outputs each have one entry a cloud."""
    if not 1 < processes() <= len(clouds):
        return function(clouds)
    shares, rank = clouds.tensor_split(processes()), distributed.get_rank()
    # A decoder's dropout must differ between shares, and must not unsettle the common stream.
    with torch.random.fork_rng([clouds.device] if clouds.is_cuda else []):
        torch.manual_seed(int(torch.randint(2**31, ())) + rank)
        token = _on_a_share.set(True)
        try:
            outputs = function(shares[rank])
        finally:
            _on_a_share.reset(token)
    start = sum(map(len, shares[:rank]))
    return [_Gather.apply(output, start, len(clouds)) for output in outputs]


def over_all_shares(own: Moments) -> tuple[Tensor, Tensor, Tensor]:
    """The count of rows, the mean and the variance. The count stays on the device."""
    mean, variance = own.mean.double(), own.variance.double()
    sums = _Sum.apply(own.rows * torch.stack([torch.ones_like(mean), mean, variance + mean**2]))
    mean, square = sums[1:] / sums[0]
    variance = (square - mean**2).clamp(min=0)
    return sums[0].detach().to(own.mean), mean.to(own.mean), variance.to(own.mean)


def _summed(values: Tensor) -> Tensor:
    total = values.clone(memory_format=torch.contiguous_format)
    distributed.all_reduce(total)
    return total


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor) -> Tensor:
        return _summed(values)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Tensor:
        return _summed(grads[0])


class _Gather(torch.autograd.Function):
    """As a sum, because shares may differ in size."""

    @staticmethod
    def forward(ctx: Any, own: Tensor, start: int, total: int) -> Tensor:
        ctx.rows = slice(start, start + len(own))
        whole = own.new_zeros(total, *own.shape[1:])
        whole[ctx.rows] = own
        distributed.all_reduce(whole)
        return whole

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        # Every process holds the whole loss's gradient, and DDP takes the mean over processes.
        return grads[0][ctx.rows] * processes(), None, None
