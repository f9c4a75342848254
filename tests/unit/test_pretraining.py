import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

import pointtransfer as pt
from pointtransfer.ops.matching import matching_loss
from pointtransfer.ops.neighbours import take
from pointtransfer.pretraining.dae import chamfer
from pointtransfer.pretraining.normals import normal_loss
from pointtransfer.pretraining.point_contrast import matching_points, one_per_site, point_info_nce
from pointtransfer.pretraining.pretrain import PretrainingTask
from pointtransfer.pretraining.shape_contrast import nt_xent
from pointtransfer.pretraining.strategy import Source
from pointtransfer.registry.components import BACKBONES, STRATEGIES
from pointtransfer.transforms.batch import Batch


def task_and_batch(backbone, objective, layer, device="cpu"):
    torch.manual_seed(0)
    task = PretrainingTask(pt.build_backbone(backbone, 0.125), objective, Source(3, 48), layer)
    points = torch.randn(4, 48, 3)
    tensors = points, torch.tensor([0, 1, 2, 0]), torch.nn.functional.normalize(points, dim=-1)
    return task.to(device), Batch(*(tensor.to(device) for tensor in tensors))


def trained(task):
    idle = ("strategy.target.", *["encoder.class_"] * (task.objective == "mae"))
    return [p for name, p in task.named_parameters() if not name.startswith(idle)]


def test_point_info_nce_matches_its_formula(engine):
    torch.manual_seed(0)
    first, second = torch.randn(2, 6, 5, dtype=torch.float64)

    def score(a, b):
        return math.exp(a @ b / a.norm() / b.norm() / 0.4)

    rows = [
        -math.log(score(a, second[i]) / sum(score(a, b) for b in second))
        for i, a in enumerate(first)
    ]
    assert point_info_nce(first, second, torch.ones(6).bool()).item() == pytest.approx(
        sum(rows) / 6
    )


def test_matching_ignores_rows_that_are_not_real(engine):
    torch.manual_seed(0)
    both, is_real = torch.randn(2, 600, 5).double().requires_grad_(), torch.rand(600) < 0.7
    first, second = both[:, is_real]
    expected = torch.nn.functional.cross_entropy(first @ second.T, torch.arange(len(first)))
    got = matching_loss(*both, is_real)
    torch.testing.assert_close(got, expected)
    torch.testing.assert_close(*(torch.autograd.grad(3 * loss, both) for loss in (got, expected)))


@given(st.integers(1, 4), st.integers(1, 12))
def test_pairs_are_the_points_that_both_views_of_a_shape_keep(shapes, points):
    torch.manual_seed(points)
    kept = torch.rand(2 * shapes, 2 * points).argsort()[:, :points].contiguous()
    expected = [
        [shape * points + i, (shapes + shape) * points + j]
        for shape in range(shapes)
        for i in range(points)
        for j in range(points)
        if kept[shape, i] == kept[shapes + shape, j]
    ]
    pairs, is_real = matching_points(kept)
    assert pairs[is_real].tolist() == expected


def test_a_site_of_either_view_keeps_its_first_pair():
    pairs = torch.tensor([[0, 6], [1, 5], [0, 4], [2, 6], [3, 7]])
    sites = torch.tensor([0, 0, 1, 2, 3, 4, 5, 5])
    is_real = torch.arange(5) > 0
    assert pairs[one_per_site(pairs, is_real, sites)].tolist() == [[1, 5], [2, 6]]


@pytest.mark.parametrize(("backbone", "pairs"), [("pointnet", 2 * 48), ("minkowski", 2 * 12)])
def test_points_in_one_voxel_are_contrasted_once(backbone, pairs, monkeypatch):
    task, batch = task_and_batch(backbone, "point_contrast", None)
    points = torch.arange(12.0).repeat(4)[None, :, None].expand(4, -1, 3)
    views = Batch(points, batch.labels, kept=torch.arange(48).repeat(4, 1))
    term, seen = task.strategy, []
    monkeypatch.setattr(
        "pointtransfer.pretraining.point_contrast.point_info_nce",
        lambda first, second, is_real: seen.append(first[is_real].shape),
    )
    term(term.outputs(task.encoder.encode(points, [5], task.reads)), views)
    assert seen == [(pairs, 16)]


@pytest.mark.parametrize(("backbone", "channels"), [("pointnet", 128), ("minkowski", 32)])
def test_contrasted_features_have_the_published_width(backbone, channels):
    assert pt.build_backbone(backbone).contrast_channels == channels


def test_disjoint_views_cost_nothing():
    task, batch = task_and_batch("pointnet", "point_contrast", None)
    views = Batch(batch.points, batch.labels, kept=torch.arange(4 * 48).view(4, 48))
    features = task.encoder.encode(views.points, [5], task.reads)
    loss = task.strategy(task.strategy.outputs(features), views)
    assert (loss.item(), loss.requires_grad) == (0, True)


def test_the_normal_loss_ignores_sign_and_length():
    up = torch.tensor([[0.0, 0, 1]] * 4)
    predicted = torch.tensor([[0.0, 0, 5], [0, 0, -1], [1, 0, 0], [0, 3, 4]])
    assert normal_loss(predicted, up).item() == pytest.approx((0 + 0 + 1 + 0.2) / 4)


@pytest.mark.parametrize("backbone", BACKBONES)
@pytest.mark.parametrize("objective", STRATEGIES)
@pytest.mark.parametrize("normals", [None, 2])
def test_every_strategy_reaches_every_weight(backbone, objective, normals, engine):
    task, batch = task_and_batch(backbone, objective, normals)
    losses = task(batch)
    assert [n for n in losses if losses[n].requires_grad] == [
        objective,
        *["normals"] * bool(normals),
    ]
    sum(losses.values()).backward()
    assert all(parameter.grad.isfinite().all() for parameter in trained(task))
    assert all(p.grad.any() for p in trained(task) if p.ndim > 1)


@pytest.mark.parametrize("backbone", BACKBONES)
def test_the_regulariser_reaches_its_layer_and_no_later_one(backbone):
    counts = []
    for layer in range(1, BACKBONES[backbone].depth + 1):
        task, batch = task_and_batch(backbone, "supervised", layer)
        task(batch)["normals"].backward()
        reached = [p.grad is not None for p in task.encoder.parameters() if p.ndim > 1]
        assert reached == sorted(reached, reverse=True)  # so the maps are listed in forward order
        counts.append(sum(reached))
    assert counts == sorted(set(counts))
    assert (counts[0], counts[-1]) == (4 if backbone == "point_vit" else 1, len(reached))


def test_nt_xent_matches_its_formula():
    torch.manual_seed(0)
    rows = torch.randn(6, 4, dtype=torch.float64)

    def score(i, j):
        return math.exp(torch.cosine_similarity(rows[i], rows[j], 0) / 0.1)

    losses = [
        -math.log(score(i, (i + 3) % 6) / sum(score(i, j) for j in range(6) if j != i))
        for i in range(6)
    ]
    assert nt_xent(rows).item() == pytest.approx(sum(losses) / 6)


def test_chamfer_matches_a_tree_search(engine):
    torch.manual_seed(0)
    first, second = torch.randn(2, 30, 3).double(), torch.randn(2, 45, 3).double()
    expected = sum(
        (KDTree(b).query(a)[0] ** 2).mean() + (KDTree(a).query(b)[0] ** 2).mean()
        for a, b in zip(first.numpy(), second.numpy(), strict=True)
    )
    assert chamfer(first, second).item() == pytest.approx(expected / 2)


def test_the_autoencoder_must_recover_the_undistorted_shape():
    task, batch = task_and_batch("pointnet", "dae", None)
    views = task.strategy.views(batch)
    assert views.points.shape == views.clean.shape == (4, 24, 3)
    assert (views.clean[:, :, None] == batch.points[:, None]).all(-1).any(-1).all()
    assert not torch.equal(views.points, take(batch.points, views.kept))


@pytest.mark.parametrize("backbone", [name for name in BACKBONES if not BACKBONES[name].on_voxels])
@pytest.mark.parametrize("objective", STRATEGIES)
def test_a_step_makes_no_tensor_on_the_cpu_and_reads_no_value(backbone, objective):
    """The meta device, like a GPU, refuses to mix with CPU tensors. It cannot count voxels."""
    task, batch = task_and_batch(backbone, objective, 2, device="meta")
    sum(task(batch).values()).backward()
    assert all(parameter.grad.is_meta for parameter in trained(task))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("backbone", BACKBONES)
@pytest.mark.parametrize("objective", STRATEGIES)
def test_a_gpu_agrees_with_the_cpu_and_trains(backbone, objective):
    task, batch = task_and_batch(backbone, objective, 2, device="cuda")
    sum(task(batch).values()).backward()
    assert all(parameter.grad.isfinite().all() for parameter in trained(task))
    points = batch.points.double()
    on_gpu = task.encoder.double()(points).cpu()
    torch.testing.assert_close(on_gpu, task.encoder.cpu()(points.cpu()))
