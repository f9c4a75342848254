"""A training step in less memory: each stage is computed again when its gradients are due.

Only a stage's inputs are kept, and the loss, gradients and batch statistics stay the same.
"""

import contextvars
import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from pointtransfer.core.resources import Resources
from pointtransfer.models.backbone import Backbone
from pointtransfer.training.devices import needs_parts

log = logging.getLogger(__name__)


def to_fit(
    network: nn.Module, resources: Resources, device: torch.device
) -> AbstractContextManager[bool]:
    """Recomputes the network's steps if they would not fit the device, and says whether it does."""
    if not needs_parts(resources, device):
        return nullcontext(False)
    log.info("A whole step would not fit this GPU, so each is recomputed in parts.")
    return in_parts(network)


@contextmanager
def in_parts(network: nn.Module) -> Iterator[bool]:
    """A stage is an entry of a `ModuleList` that one of the network's backbones holds."""
    backbones = (module for module in network.modules() if isinstance(module, Backbone))
    lists = (one for net in backbones for one in net.children() if isinstance(one, nn.ModuleList))
    stages = {stage for one in lists for stage in one}
    for stage in stages:
        stage.forward = partial(_recomputed, stage, stage.forward)
    try:
        yield True
    finally:
        for stage in stages:
            del stage.forward


def _recomputed(stage: nn.Module, forward: Callable[..., Any], *inputs: Any, **named: Any) -> Any:
    if not torch.is_grad_enabled():
        return forward(*inputs, **named)
    # The backward pass is outside the contexts that set the precision and pool batch statistics.
    context, is_first = contextvars.copy_context(), True

    def run(*inputs: Any) -> Any:
        nonlocal is_first
        if is_first:
            is_first = False
            return forward(*inputs, **named)
        with _on_spare_buffers(stage):
            return context.run(forward, *inputs, **named)

    return checkpoint(run, *inputs, use_reentrant=False)


@contextmanager
def _on_spare_buffers(stage: nn.Module) -> Iterator[None]:
    """Or the running statistics would count the batch twice."""
    held = [
        (module, *entry) for module in stage.modules() for entry in module.named_buffers("", False)
    ]
    for module, name, buffer in held:
        setattr(module, name, buffer.clone())
    try:
        yield
    finally:
        for module, name, buffer in held:
            setattr(module, name, buffer)
