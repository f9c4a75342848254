"""A GPU's sparse convolutions against a CPU's, which test_sparse.py holds to dense ones."""

import pytest
import torch

from pointtransfer.ops import sparse
from pointtransfer.ops.tables import Table
from pointtransfer.ops.voxels import REACH, quantise


def convolutions(clouds):
    torch.manual_seed(0)
    level = sparse.Level(quantise(clouds, 1))
    shapes = (len(level), 3), (27, 3, 4), (8, 4, 5), (8, 5, 2)
    rows, *weights = inputs = [torch.randn(shape).double().requires_grad_() for shape in shapes]
    for convolve, weight in zip((sparse.convolve, sparse.down, sparse.up), weights, strict=True):
        rows = convolve(rows, weight, level)
    return level, (rows, *torch.autograd.grad(rows, inputs, torch.randn_like(rows)))


@pytest.mark.parametrize("most_values", [1, 500, 2**27])
@pytest.mark.parametrize("spread", [0, 2, 1e9])
def test_tables_give_what_pairs_give(spread, most_values, monkeypatch):
    torch.manual_seed(0)
    clouds = (torch.randn(2, 60, 3) * spread).clamp(-REACH, REACH)
    _, expected = convolutions(clouds)
    monkeypatch.setattr("pointtransfer.ops.kernels.triton", lambda tensor: True)
    monkeypatch.setattr("pointtransfer.ops.tables.PLAIN_VALUES", most_values)
    level, got = convolutions(clouds)
    assert type(level.to_itself) is type(level.to_coarser) is Table
    torch.testing.assert_close(got, expected)
