"""The optimisers, and their learning rate over a run."""

import math
from typing import Any

import torch
from torch import Tensor

from pointtransfer.config.schedules import Schedule

SGD_MOMENTUM = 0.9
LARS_TRUST = 0.02
STEP_NINTHS = (4, 6, 8)  # of a run, at which `lr` falls tenfold: epochs 80, 120, 160 of 180
CYCLE_TURN, CYCLE_START = 0.4, 0.1  # shares of the run, and of the peak learning rate
CYCLE_MOMENTA, CYCLE_BETA2 = (0.95, 0.85, 0.95), 0.99


def build_optimizer(
    parameters: list[Tensor] | list[dict[str, Any]], schedule: Schedule
) -> torch.optim.Optimizer:
    """Of some tensors, or of groups of them with a learning rate and a weight decay each."""
    lr, decay = schedule.lr, schedule.weight_decay
    optimizer: torch.optim.Optimizer
    if schedule.optimizer == "sgd":
        optimizer = torch.optim.SGD(parameters, lr, SGD_MOMENTUM, weight_decay=decay, fused=True)
    else:
        kind = torch.optim.AdamW if schedule.optimizer == "adamw" else torch.optim.Adam
        optimizer = kind(parameters, lr, weight_decay=decay, fused=True)

    def clip(*_: object) -> None:
        groups = optimizer.param_groups
        if schedule.clip_norm:
            every = [parameter for group in groups for parameter in group["params"]]
            torch.nn.utils.clip_grad_norm_(every, schedule.clip_norm)
        if schedule.optimizer == "lars":
            for group in groups:
                clip_by_layer(group["params"], group["lr"])

    optimizer.register_step_pre_hook(clip)
    return optimizer


def settings_at(schedule: Schedule, epoch: int, done: float) -> dict[str, Any]:
    """What changes in a parameter group over a run."""
    settings: dict[str, Any] = {"lr": learning_rate_at(schedule, epoch, done)}
    if schedule.lr_curve == "one_cycle":
        momentum = _cycle(done, *CYCLE_MOMENTA)
        is_sgd = schedule.optimizer == "sgd"
        settings |= {"momentum": momentum} if is_sgd else {"betas": (momentum, CYCLE_BETA2)}
    return settings


def learning_rate_at(schedule: Schedule, epoch: int, done: float) -> float:
    """A warm-up rises from 0. A cosine follows it by step, or by epoch under LARS, as in STRL."""
    last, warmup = schedule.last_lr_share, schedule.warmup_share
    if done < warmup:
        return schedule.lr * done / warmup
    if schedule.lr_curve == "steps":
        return schedule.lr / 10 ** sum(9 * epoch >= n * schedule.epochs for n in STEP_NINTHS)
    if schedule.lr_curve == "one_cycle":
        return schedule.lr * _cycle(done, CYCLE_START, 1, last)
    done = epoch / schedule.epochs if schedule.optimizer == "lars" else done
    return _cosine(max(0, done - warmup) / (1 - warmup), schedule.lr, schedule.lr * last)


def _cycle(done: float, first: float, turn: float, last: float) -> float:
    if done < CYCLE_TURN:
        return _cosine(done / CYCLE_TURN, first, turn)
    return _cosine((done - CYCLE_TURN) / (1 - CYCLE_TURN), turn, last)


def _cosine(done: float, first: float, last: float) -> float:
    return last + (first - last) * (1 + math.cos(math.pi * done)) / 2


@torch.no_grad()
def clip_by_layer(parameters: list[Tensor], lr: float) -> None:
    """LARS: shrink each gradient whose step would move its tensor by more than a set share."""
    grads = [parameter.grad for parameter in parameters if parameter.grad is not None]
    weights = [parameter for parameter in parameters if parameter.grad is not None]
    if not grads:
        return
    sizes, steps = (torch.stack(torch._foreach_norm(tensors)) for tensors in (weights, grads))
    factors = (LARS_TRUST * sizes / (lr * (steps + 1e-8))).clamp(max=1)
    torch._foreach_mul_(grads, factors.where(sizes > 0, 1).unbind())
