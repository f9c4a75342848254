"""The optimisers, and their rate over a run."""

import math

import torch
from torch import Tensor

from pointtransfer.study.schema import Schedule

SGD_MOMENTUM = 0.9
LARS_TRUST = 0.02


def build_optimizer(parameters: list[Tensor], schedule: Schedule) -> torch.optim.Optimizer:
    rate, decay = schedule.lr, schedule.weight_decay
    if schedule.optimizer == "sgd":
        return torch.optim.SGD(parameters, rate, SGD_MOMENTUM, weight_decay=decay, fused=True)
    adam = torch.optim.Adam(parameters, rate, weight_decay=decay, fused=True)
    if schedule.optimizer == "lars":
        adam.register_step_pre_hook(
            lambda *_: clip_by_layer(parameters, adam.param_groups[0]["lr"])
        )
    return adam


def rate_at(schedule: Schedule, epoch: int, done: float) -> float:
    """A cosine. It moves by step, or by epoch under LARS, as in STRL."""
    done = epoch / schedule.epochs if schedule.optimizer == "lars" else done
    last = schedule.lr * schedule.last_lr_share
    return last + (schedule.lr - last) * (1 + math.cos(math.pi * done)) / 2


@torch.no_grad()
def clip_by_layer(parameters: list[Tensor], rate: float) -> None:
    """LARS: shrink each gradient whose step would move its tensor by more than a set share."""
    grads = [parameter.grad for parameter in parameters if parameter.grad is not None]
    weights = [parameter for parameter in parameters if parameter.grad is not None]
    sizes, steps = (torch.stack(torch._foreach_norm(tensors)) for tensors in (weights, grads))
    factors = (LARS_TRUST * sizes / (rate * (steps + 1e-8))).clamp(max=1)
    torch._foreach_mul_(grads, factors.where(sizes > 0, 1).unbind())
