"""Which learning rate and weight decay each parameter takes."""

import copy
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from pointtransfer.config.schedules import Schedule
from pointtransfer.models.backbone import Backbone


def parameter_groups(task: nn.Module, schedule: Schedule) -> list[dict[str, Any]]:
    """For an optimiser. Each group's `lr` is its peak. The backbone is the task's `encoder`."""
    rates = {}
    if isinstance(encoder := getattr(task, "encoder", None), Backbone):
        rates = _backbone_rates(encoder, schedule)
    groups = defaultdict(list)
    for parameter in _trained(task):
        is_exempt = schedule.decay_weights_only and parameter.ndim < 2
        decay = 0.0 if is_exempt else schedule.weight_decay
        groups[rates.get(parameter, schedule.lr), decay].append(parameter)
    return [{"params": own, "lr": lr, "weight_decay": decay} for (lr, decay), own in groups.items()]


def layers_of(encoder: Backbone, parameters: Sequence[Tensor], points: Tensor) -> list[int]:
    """For each parameter, the first numbered layer whose output depends on it, or 0."""
    layers = [0] * len(parameters)
    for number in range(1, encoder.depth + 1):
        output = encoder.encode(points, pooled=[number]).pooled[number].sum()
        if output.requires_grad:
            grads = torch.autograd.grad(output, parameters, allow_unused=True)
            layers = [n or number * (g is not None) for n, g in zip(layers, grads, strict=True)]
    return layers


def _backbone_rates(encoder: Backbone, schedule: Schedule) -> dict[Tensor, float]:
    """As in BEiT, the last layer is one step of decay below the head."""
    parameters, lr = _trained(encoder), schedule.backbone_lr or schedule.lr
    if not (parameters and schedule.layer_decay):
        return dict.fromkeys(parameters, lr)
    state = copy.deepcopy(encoder.state_dict())
    points = torch.rand(2, schedule.points or 1024, 3, device=parameters[0].device) - 0.5
    layers = layers_of(encoder, parameters, points)
    encoder.load_state_dict(state)  # that pass has moved its batch statistics
    return {
        parameter: lr * schedule.layer_decay ** (encoder.depth + 1 - (layer or encoder.depth))
        for parameter, layer in zip(parameters, layers, strict=True)
    }


def _trained(module: nn.Module) -> list[Tensor]:
    return [parameter for parameter in module.parameters() if parameter.requires_grad]
