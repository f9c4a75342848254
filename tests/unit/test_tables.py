"""A GPU's sparse convolutions against a CPU's, which test_sparse.py holds to dense ones."""

import pytest
import torch
from torch.autograd.graph import saved_tensors_hooks

from pointtransfer.models.minkowski import SparseUnit
from pointtransfer.ops import sparse
from pointtransfer.ops.tables import Table
from pointtransfer.ops.voxels import REACH, adjoining_table, quantise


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


def test_a_unit_keeps_only_two_more_activations_for_the_backward_pass(monkeypatch):
    monkeypatch.setattr("pointtransfer.ops.kernels.has_kernels", lambda tensor: False)
    level = sparse.Level(quantise(torch.randn(2, 60, 3), 0.1))
    level.structure = Table(*[adjoining_table(level.voxels)] * 2)
    rows, kept = torch.randn(len(level), 4, requires_grad=True), {}
    with saved_tensors_hooks(lambda t: kept.setdefault(t.data_ptr(), t), lambda t: t):
        for _ in range(3):
            rows = SparseUnit(sparse.convolve, 4, 4)(rows, level)
    assert sum(tensor.numel() >= rows.numel() and tensor.ndim == 2 for tensor in kept.values()) == 7
