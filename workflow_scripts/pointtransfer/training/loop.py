"""The training loop of every strategy and protocol."""

import logging
import math
import time
from collections.abc import Callable, Iterable, Sized
from typing import Any

import torch
from torch import Tensor, nn

from pointtransfer.data.batches import into_batches, load_batch
from pointtransfer.errors import UserError
from pointtransfer.models.units import MOMENTUM
from pointtransfer.study.schema import Schedule
from pointtransfer.training.seeds import seed_for
from pointtransfer.training.statistics import average_evenly

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 15
SGD_MOMENTUM = 0.9


def train(
    task: nn.Module,
    examples: Sized,
    schedule: Schedule,
    seed: int,
    device: torch.device,
    load: Callable[[Any, Tensor, torch.device], object] = load_batch,
) -> list[dict[str, float]]:
    """Minimise the sum of the named losses that `task` gives for each batch that `load` makes.

    Returns each epoch's mean losses.
    """
    if len(examples) < 2:
        raise UserError(f"training needs at least two examples, and has {len(examples)}.")
    task.to(device).train()
    optimizer = _optimizer((p for p in task.parameters() if p.requires_grad), schedule)
    progress = _Progress(schedule.epochs)
    history = []
    for epoch in range(schedule.epochs):
        seed_for(seed, f"epoch {epoch}")  # an epoch's draws do not depend on those before it
        batches = into_batches(torch.randperm(len(examples)), schedule.batch_size)
        totals: dict[str, Tensor] = {}
        for step, positions in enumerate(batches):
            done = (epoch + step / len(batches)) / schedule.epochs
            optimizer.param_groups[0]["lr"] = schedule.lr * (1 + math.cos(math.pi * done)) / 2
            average_evenly(task, epoch * len(batches) + step, at_least=MOMENTUM)
            losses = task(load(examples, positions, device))
            optimizer.zero_grad()
            torch.autograd.backward(list(losses.values()))
            optimizer.step()
            # Summed on the device, and read only now and then: reading makes a GPU wait.
            for name, loss in losses.items():
                totals[name] = totals.get(name, 0) + loss.detach()
            if progress.is_due():
                progress.report(logging.INFO, epoch, done, _means(totals, step + 1, epoch))
        history.append(_means(totals, len(batches), epoch))
        progress.report(logging.DEBUG, epoch, (epoch + 1) / schedule.epochs, history[-1])
    if not all(value.isfinite().all() for value in task.state_dict().values()):
        raise UserError("training left weights that are not finite. Try a lower 'lr'.")
    return history


def _optimizer(parameters: Iterable[Tensor], schedule: Schedule) -> torch.optim.Optimizer:
    rate, decay = schedule.lr, schedule.weight_decay
    if schedule.optimizer == "adam":
        return torch.optim.Adam(parameters, rate, weight_decay=decay, fused=True)
    return torch.optim.SGD(parameters, rate, SGD_MOMENTUM, weight_decay=decay, fused=True)


def _means(totals: dict[str, Tensor], steps: int, epoch: int) -> dict[str, float]:
    means = {name: total.item() / steps for name, total in totals.items()}
    for name, mean in means.items():
        if not math.isfinite(mean):
            raise UserError(f"the {name} loss is {mean} in epoch {epoch + 1}. Try a lower 'lr'.")
    return means


class _Progress:
    def __init__(self, epochs: int) -> None:
        self.epochs = epochs
        self.started = self.shown = time.monotonic()

    def is_due(self) -> bool:
        if time.monotonic() - self.shown < SECONDS_BETWEEN_LINES:
            return False
        self.shown = time.monotonic()
        return True

    def report(self, level: int, epoch: int, done: float, losses: dict[str, float]) -> None:
        line = ", ".join(f"{name} loss {value:.3f}" for name, value in losses.items())
        if done:
            left = (time.monotonic() - self.started) * (1 - done) / done
            line += f", {done:.0%} done, about {left / 60:.1f} min left"
        log.log(level, "epoch %d of %d: %s", epoch + 1, self.epochs, line)
