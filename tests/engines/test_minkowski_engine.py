import pytest
import torch
from twins import assert_agree, count_calls, every_odd_batch, needs, through_network, with_gradients

import pointtransfer as pt
from pointtransfer import engines
from pointtransfer.models.weights import load_encoder, save_encoder
from pointtransfer.ops import sparse
from pointtransfer.ops.voxels import quantise

pytestmark = needs("sparse", "minkowski_engine")
CHOICE = {"sparse": "minkowski_engine"}


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    """An SR-UNet's file, with running statistics that a batch has moved."""
    torch.manual_seed(0)
    encoder = pt.build_backbone("minkowski", width=0.25)
    encoder(torch.randn(4, 200, 3) / 2)
    path = tmp_path_factory.mktemp("weights") / "encoder.safetensors"
    save_encoder(path, encoder, "minkowski", digest="")
    return path


def test_minkowski_engine_does_all_the_work_when_chosen(weights, monkeypatch):
    monkeypatch.delattr(sparse, "map_pairs")
    monkeypatch.delattr(sparse, "Pairs")
    with engines.using(**CHOICE):
        library = engines.alternative("sparse").ME
        plain = count_calls(monkeypatch, library.MinkowskiConvolutionFunction, "forward")
        up = count_calls(monkeypatch, library.MinkowskiConvolutionTransposeFunction, "forward")
        through_network(load_encoder(weights), torch.randn(2, 50, 3), training=False)
    assert (len(plain), len(up)) == (1 + 4 + 2 * 23, 4)  # the stem, four downs and 23 blocks


@pytest.mark.parametrize("name", ["convolve", "down", "up"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_each_convolution_agrees(name, dtype):
    def compute():
        torch.manual_seed(0)
        level = sparse.Level(quantise(torch.randn(3, 400, 3), 0.4))
        count = len(level.coarser if name == "up" else level)
        rows = torch.randn(count, 5, dtype=dtype, requires_grad=True)
        weight = torch.randn(27 if name == "convolve" else 8, 5, 7, dtype=dtype, requires_grad=True)
        return with_gradients([getattr(sparse, name)(rows, weight, level)], [rows, weight])

    assert_agree(
        compute, CHOICE, **({"atol": 1e-4, "rtol": 1e-4} if dtype == torch.float32 else {})
    )


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("columns", [3, 6])
def test_the_sr_unet_agrees_from_one_weights_file(weights, training, columns):
    torch.manual_seed(0)
    clouds = torch.randn(3, 300, columns, dtype=torch.float64) / 3
    assert_agree(lambda: through_network(load_encoder(weights), clouds, training), CHOICE)


@every_odd_batch
def test_odd_clouds_agree(weights, clouds):
    assert_agree(lambda: through_network(load_encoder(weights), clouds, False), CHOICE)


def test_two_threads_repeat_exactly_and_stay_two(weights):
    before = torch.get_num_threads()
    torch.manual_seed(0)
    clouds = torch.randn(4, 1024, 3) / 3
    torch.set_num_threads(2)
    try:
        with engines.using(**CHOICE):
            first, second = (through_network(load_encoder(weights), clouds, True) for _ in range(2))
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)
    torch.testing.assert_close(first, second, rtol=0, atol=0)
