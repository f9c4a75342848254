"""Running one computation on a third-party engine and on the built-in one."""

import importlib.util
import os

import pytest
import torch

from pointtransfer import engines
from pointtransfer.engines import ENGINES


def needs(operator, name):
    """Skips where the engine is missing, except under `make test-engines`."""
    missing = importlib.util.find_spec(ENGINES[operator][name].package) is None
    return pytest.mark.skipif(
        missing and not os.environ.get("REQUIRE_ENGINES"),
        reason=f"{name} is not installed; `make test-engines` runs these",
    )


def with_gradients(outputs, inputs):
    """The outputs, and the gradients of a sum in which every value has its own weight."""
    total = sum((out * torch.arange(out.numel()).sin().view_as(out)).sum() for out in outputs)
    gradients = torch.autograd.grad(total, list(inputs))
    assert any(gradient.any() for gradient in gradients)
    return [*outputs, *gradients]


def assert_agree(compute, choice, **tolerances):
    expected = compute()
    with engines.using(**choice):
        torch.testing.assert_close(compute(), expected, **tolerances)


def count_calls(monkeypatch, owner, name):
    """A list that grows with each call of `owner.name`."""
    calls, original = [], getattr(owner, name)

    def counted(*arguments, **options):
        calls.append(name)
        return original(*arguments, **options)

    monkeypatch.setattr(owner, name, counted)
    return calls


def through_network(encoder, clouds, training):
    """The global feature, a fresh decoder's output, and their gradients for every weight."""
    torch.manual_seed(0)
    encoder = encoder.to(clouds.dtype).train(training)
    decoder = encoder.decoder().to(clouds.dtype).train(training)
    features = encoder.encode(clouds, [encoder.depth], decoder.reads)
    inputs = [*encoder.parameters(), *decoder.parameters(), *[clouds] * clouds.requires_grad]
    return with_gradients([features.pooled[encoder.depth], decoder(features)], inputs)


def odd_clouds():
    """Batches of two clouds, by what is odd about them."""
    cloud = torch.randn(2, 60, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    return {
        "one point": cloud[:, :1],
        "fewer than k": cloud[:, :5],
        "all equal": torch.ones_like(cloud),
        "duplicates": cloud[:, :15].repeat(1, 4, 1),
        "flat": cloud * torch.tensor([1, 1, 0]),
        "straight": cloud * torch.tensor([1, 0, 0]),
        "negative": -cloud.abs() - 3,
        "overlapping": cloud[:1].repeat(2, 1, 1),
    }


every_odd_batch = pytest.mark.parametrize("clouds", odd_clouds().values(), ids=list(odd_clouds()))
