"""The Triton kernels against plain PyTorch: on a GPU if there is one, else in the interpreter."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

import pointtransfer as pt
from pointtransfer import engines

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
triton = pytest.importorskip("triton")

from pointtransfer.ops.gpu import edges, neighbours, pooling, sampling  # noqa: E402

# The interpreter computes with NumPy, which warns of NaN.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
CAPABILITIES = [80, 90]  # A100 and H100
ODD_VALUES = [torch.nan, -torch.nan, torch.inf, -torch.inf]
both_dtypes = pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def normal(*shape, dtype=torch.float32):
    """Not contiguous, so that a kernel which assumes as much is caught."""
    return torch.randn(*shape, 2).to(DEVICE, dtype)[..., 0]


def lattice(*shape, reach=3):
    """Small whole numbers: sums are exact, and ties and duplicates are common."""
    return torch.randint(-reach, reach + 1, shape).to(DEVICE, torch.float32)


def graph(points, centres, k):
    return torch.randint(points, (k, centres)).to(DEVICE).T


def assert_same_function(fused, plain, *inputs):
    """Outputs and gradients, with the plain side in float64."""
    ours = [value.detach().requires_grad_() for value in inputs]
    theirs = [value.detach().double().requires_grad_() for value in inputs]
    output, truth = fused(*ours), plain(*theirs)
    grad = normal(*output.shape, dtype=output.dtype)
    seen = output, *torch.autograd.grad(output, ours, grad)
    wanted = truth, *torch.autograd.grad(truth, theirs, grad.double())
    for a, b in zip(seen, wanted, strict=True):
        tolerance = 1e-2 if a.dtype == torch.bfloat16 else 1e-4
        assert_close(a.double(), b, rtol=tolerance, atol=tolerance * b.abs().mean().item())


def plain_farthest(points, count):
    picks = points.new_zeros(len(points), count, dtype=torch.int64)
    gaps = torch.full_like(points[..., 0], torch.inf)
    for i in range(1, count):
        last = points.take_along_dim(picks[:, i - 1, None, None], 1)
        gaps = gaps.minimum((points - last).square().sum(-1))
        picks[:, i] = gaps.argmax(1)
    return picks


@pytest.mark.parametrize(
    ("size", "count", "reach"), [(1, 1, 1), (5, 8, 1), (77, 30, 1), (300, 20, 99), (65536, 4, 999)]
)
def test_farthest_points(size, count, reach):
    points = lattice(2, size, 3, reach=reach)
    assert torch.equal(sampling.farthest(points, count), plain_farthest(points, count))


def test_farthest_points_beyond_those_held(monkeypatch):
    monkeypatch.setattr(sampling, "_HELD", 16)
    points = normal(2, 41, 3)
    assert torch.equal(sampling.farthest(points, 15), plain_farthest(points, 15))


@pytest.mark.parametrize("odd", ODD_VALUES)
def test_farthest_points_stay_in_range(odd):
    points = normal(2, 21, 3)
    points[0], points[1, 7] = odd, odd
    picks = sampling.farthest(points, 4)
    assert picks.min() >= 0 and picks.max() < 21


@pytest.mark.parametrize(
    ("size", "asking", "channels", "k"),
    [(1, 1, 3, 1), (7, 19, 3, 7), (150, 7, 3, 20), (70, 2, 128, 64), (131, 3, 21, 3)],
)
def test_nearest_come_first_and_ties_go_to_the_lower_index(size, asking, channels, k):
    points, queries = lattice(2, size, channels), lattice(2, asking, channels)
    distances = (queries[:, :, None] - points[:, None]).square().sum(-1)
    wanted = distances.argsort(stable=True)[..., :k]
    assert torch.equal(neighbours.nearest(points, k, queries), wanted)


@both_dtypes
def test_nearest_among_real_numbers(dtype):
    points, queries = normal(2, 90, 5, dtype=dtype), normal(2, 9, 5, dtype=dtype)
    wanted = torch.cdist(queries.double(), points.double()).topk(6, largest=False).indices
    assert torch.equal(neighbours.nearest(points, 6, queries), wanted)


@pytest.mark.parametrize("odd", ODD_VALUES)
def test_nearest_stay_distinct_and_in_range(odd):
    points = normal(2, 9, 3)
    points[0], points[1, 4] = odd, odd
    found = neighbours.nearest(points, 9, points)
    assert (found.sort().values == torch.arange(9, device=DEVICE)).all()
    assert found[1, 0, -1] == 4


@pytest.mark.parametrize(("size", "k"), [(5, 6), (100, 65)])
def test_too_many_neighbours_are_refused(size, k):
    with pytest.raises(ValueError, match="k is at most"):
        neighbours.nearest(normal(1, size, 3), k, normal(1, 2, 3))


edge_sizes = pytest.mark.parametrize(
    ("points", "centres", "k", "width"), [(2, 3, 1, 1), (23, 37, 5, 70), (40, 9, 20, 3)]
)


@both_dtypes
@edge_sizes
def test_edge_winners(points, centres, k, width, dtype):
    far, index = lattice(points, width).to(dtype) - 3, graph(points, centres, k)
    assert torch.equal(edges.winners(far, index), index.gather(1, far[index].argmax(1)))


@pytest.mark.parametrize("odd", ODD_VALUES)
def test_edge_winners_hide_nothing(odd):
    far, index = normal(9, 4), graph(9, 11, 3)
    far[2], far[:, 0] = odd, odd
    assert_close(far.gather(0, edges.winners(far, index)), far[index].amax(1), equal_nan=True)


@both_dtypes
@edge_sizes
def test_edge_moments(points, centres, k, width, dtype):
    index = graph(points, centres, k)

    def plain(far, near):
        return torch.stack(torch.var_mean(far[index] + near[:, None], (0, 1), correction=0)[::-1])

    inputs = normal(points, width, dtype=dtype), normal(centres, width, dtype=dtype)
    assert_same_function(lambda *both: torch.stack(edges.moments(*both, index)), plain, *inputs)


def test_edge_variance_survives_a_large_mean():
    far, near, index = normal(30, 4) + 1000, normal(30, 4), graph(30, 30, 4)
    wanted = (far.double()[index] + near[:, None]).var((0, 1), correction=0)
    assert_close(edges.moments(far, near, index)[1].double(), wanted, rtol=1e-4, atol=0)


@pytest.mark.parametrize(
    ("slope", "dtype"), [(0, torch.float32), (0.2, torch.float32), (0.2, torch.bfloat16)], ids=str
)
@edge_sizes
def test_whole_edges(points, centres, k, width, slope, dtype):
    index = graph(points, centres, k)
    assert_same_function(
        lambda far, near: edges.whole(far, near, index, slope),
        lambda far, near: functional.leaky_relu(far[index] + near[:, None], slope),
        normal(points, width, dtype=dtype),
        normal(centres, width, dtype=dtype),
    )


group_sizes = pytest.mark.parametrize(
    ("groups", "size", "channels", "outputs"),
    [(1, 1, 1, 1), (19, 20, 5, 7), (5, 3, 35, 70), (2, 131, 17, 9)],
)


@group_sizes
def test_mapped_winners_are_the_first_of_equals(groups, size, channels, outputs):
    rows, weight = lattice(groups, size, channels) - 4, lattice(outputs, channels)
    peaks, winners = pooling.mapped_winners(rows, weight)
    mapped = rows @ weight.T
    assert torch.equal(peaks, mapped.amax(1))
    assert torch.equal(winners.long(), mapped.argmax(1))


def test_the_last_of_many_rows_can_win():
    rows = normal(1, 4096, 3)
    rows[0, -1] = 99
    assert (pooling.mapped_winners(rows, normal(2, 3).abs())[1] == 4095).all()


@pytest.mark.parametrize("odd", ODD_VALUES)
def test_mapped_winners_hide_nothing(odd):
    rows, weight = normal(3, 20, 4), normal(5, 4)
    rows[0, :, 1], rows[1, 7, 2] = odd, odd
    peaks, winners = pooling.mapped_winners(rows, weight)
    assert_close(peaks, (rows @ weight.T).amax(1), equal_nan=True)
    assert winners.min() >= 0 and winners.max() < 20


@both_dtypes
@group_sizes
def test_mapped_maximum(groups, size, channels, outputs, dtype):
    assert_same_function(
        pooling.mapped_maximum,
        lambda rows, weight: (rows @ weight.T).max(1).values,
        normal(groups, size, channels, dtype=dtype),
        normal(outputs, channels, dtype=dtype),
    )


def test_tf32_is_used_only_when_allowed():
    assert pooling._precision(normal(1)) == "ieee"
    torch.backends.cuda.matmul.allow_tf32 = True
    try:
        assert pooling._precision(normal(1)) == "tf32"
    finally:
        torch.backends.cuda.matmul.allow_tf32 = False


def test_kernels_compile():
    """The interpreter accepts code that the compiler refuses, and one process cannot do both."""
    command = [sys.executable, __file__]
    env = os.environ | {"TRITON_INTERPRET": "0"}
    compiled = subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True, check=True)
    assert len(set(compiled.stdout.splitlines())) == 9 * len(CAPABILITIES)


def compile_kernels(capability):
    """Turn each launch into a compilation, with the specialisation that a GPU would get."""
    target = triton.backends.compiler.GPUTarget("cuda", capability, 32)
    driver = SimpleNamespace(
        get_current_device=lambda: capability,  # each device has its own compiled kernels
        get_current_stream=lambda device: 0,
        get_current_target=lambda: target,
    )
    triton.runtime.driver.set_active(driver)

    def compile_only(kernel, grid, *arguments, **options):
        compiled = kernel.warmup(*arguments, grid=grid, **options)
        assert compiled.asm["cubin"]
        assert compiled.metadata.shared <= 64 * 1024  # what every recent GPU has
        print(compiled.name, compiled.metadata.target.arch)

    for module in (edges, neighbours, pooling, sampling):
        module.launch = compile_only
    points, index = normal(2, 1024, 3), graph(64, 64, 20)
    sampling.farthest(points, 512)
    neighbours.nearest(points, 20, points)
    far, near = normal(64, 64).requires_grad_(), normal(64, 64)
    edges.winners(far, index)
    sum(edges.moments(far, near, index)).sum().backward()
    pooling.mapped_maximum(edges.whole(far, near, index, 0.2), near).sum().backward()
    pooling.mapped_winners(normal(2, 1024, 64, dtype=torch.bfloat16), near)


if __name__ == "__main__":
    for capability in CAPABILITIES:
        compile_kernels(capability)


@pytest.mark.parametrize("name", ["pointnet", "dgcnn", "pointmlp", "pct"])
def test_a_network_on_the_kernels_matches_plain_pytorch(name, monkeypatch):
    monkeypatch.setattr("pointtransfer.ops.kernels.has_kernels", lambda tensor: False)
    net, clouds = pt.build_backbone(name, 1 / 32).to(DEVICE), torch.randn(2, 40, 3, device=DEVICE)
    layer = 3 if name == "pointmlp" else net.depth  # further on, so few points are ill-conditioned

    def observe(engine):
        with engines.using(gpu_kernels=engine):
            output = net.encode(clouds, [layer]).pooled[layer]
            grads = torch.autograd.grad(output.sin().sum(), net.parameters(), allow_unused=True)
        return output, torch.cat([grad.flatten() for grad in grads if grad is not None])

    for got, expected in zip(observe("triton"), observe("builtin"), strict=True):
        assert (got - expected).norm() < 1e-3 * expected.norm()
