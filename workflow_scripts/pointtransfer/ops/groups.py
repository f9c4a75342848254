"""Tensors of (groups, rows, channels) that are computed a tile at a time, and never stored.

A group is a cloud, or one point's neighbourhood. What reads such a tensor asks for a tile in the
forward pass, and for it again in the backward pass, which is quicker than a trip to memory.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numba import prange
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from pointtransfer.ops import kernels, memory
from pointtransfer.ops.kernels import narrow, widen

ALL = slice(None)
PLAIN_VALUES = 2**27  # without kernels, a larger tensor is made in parts of this size


def some(values: Tensor, groups: slice) -> Tensor:
    """Even a slice of everything would copy its gradient into zeros."""
    return values if groups == ALL else values[groups]


@dataclass(frozen=True)
class Groups(ABC):
    tensors: ClassVar[tuple[str, ...]]  # the fields that take a gradient

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]: ...

    @abstractmethod
    def plain(self, groups: slice = ALL, dtype: torch.dtype | None = None) -> Tensor:
        """In differentiable PyTorch, on any device."""

    @abstractmethod
    def tile(self, groups: slice, dtype: torch.dtype, centre: Tensor | None = None) -> Tensor:
        """Some groups, less `centre`, on a CPU."""

    @abstractmethod
    def new_gradients(self) -> list[Tensor]:
        """One for each input, ready for `add_gradients`."""

    @abstractmethod
    def add_gradients(self, groups: slice, grad: Tensor, totals: list[Tensor]) -> None:
        """Carry a tile's gradient to the inputs. It is called once for each tile."""

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return tuple(getattr(self, name) for name in self.tensors)

    def holding(self, inputs: Sequence[Any]) -> Self:
        return replace(self, **dict(zip(self.tensors, inputs, strict=True)))

    def whole(self) -> Tensor:
        if kernels.has_kernels(self.inputs[0]):
            return _Whole.apply(self, *self.inputs)
        return self.plain()

    def keep(self, ctx: Any, *others: Tensor | None) -> None:
        """For a backward pass. Only what autograd itself holds is freed as that pass goes."""
        ctx.groups, ctx.others = self.holding([None] * len(self.inputs)), len(others)
        ctx.save_for_backward(*others, *self.inputs)

    @staticmethod
    def kept(ctx: Any) -> tuple[Any, ...]:
        """The groups, then the other tensors."""
        saved = ctx.saved_tensors
        return ctx.groups.holding(saved[ctx.others :]), *saved[: ctx.others]

    def in_parts(self, width: int, function: Callable[[slice], Any]) -> list[Any]:
        """Without kernels, `function` of all groups; or of parts, redone in the backward pass."""
        step = max(1, PLAIN_VALUES // (self.shape[1] * width))
        if step >= self.shape[0]:
            return [function(ALL)]
        parts = (slice(start, start + step) for start in range(0, self.shape[0], step))
        return [
            checkpoint(function, part, use_reentrant=False, preserve_rng_state=False)
            for part in parts
        ]


@dataclass(frozen=True)
class Stored(Groups):
    """Groups that are already in memory."""

    tensors = ("values",)
    values: Tensor

    @classmethod
    def of(cls, rows: Tensor) -> "Stored":
        """From a tensor of any number of axes, with the channels last."""
        return cls(rows[:, None] if rows.ndim == 2 else rows.flatten(0, -3))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def plain(self, groups: slice = ALL, dtype: torch.dtype | None = None) -> Tensor:
        return some(self.values, groups).to(dtype)

    def whole(self) -> Tensor:
        return self.values

    def tile(self, groups: slice, dtype: torch.dtype, centre: Tensor | None = None) -> Tensor:
        values = self.values[groups].contiguous()
        if centre is None:
            return values.to(dtype)
        out = torch.empty(values.shape, dtype=dtype)
        _subtract(values.flatten(0, 1), centre, out.flatten(0, 1))
        return out

    def new_gradients(self) -> list[Tensor]:
        return [memory.empty(self.shape, self.values.dtype)]

    def add_gradients(self, groups: slice, grad: Tensor, totals: list[Tensor]) -> None:
        totals[0][groups] = grad


class _Whole(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, groups: Groups, *inputs: Tensor) -> Tensor:
        groups.keep(ctx)
        return groups.tile(ALL, torch.promote_types(inputs[0].dtype, torch.float32))

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (groups,) = Groups.kept(ctx)
        totals = groups.new_gradients()
        groups.add_gradients(ALL, grads[0].contiguous(), totals)
        return None, *totals


@kernels.kernel
def _subtract(rows: np.ndarray, centre: np.ndarray, out: np.ndarray) -> None:
    for r in prange(len(rows)):
        for c in range(rows.shape[1]):
            out[r, c] = narrow(widen(rows[r, c]) - centre[c], out)
