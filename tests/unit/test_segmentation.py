import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import confusion_matrix as outside_confusion
from sklearn.metrics import jaccard_score

import pointtransfer as pt
from pointtransfer.core.records import read_record
from pointtransfer.data.rooms.prepared import Rooms
from pointtransfer.exhibits.paper_setting import paper_cells
from pointtransfer.models.weights import load_decoder
from pointtransfer.registry.components import BACKBONES
from pointtransfer.tasks.segmentation.batches import IGNORED, Blocks, Voxels
from pointtransfer.tasks.segmentation.crops import CROP_VOXELS
from pointtransfer.tasks.segmentation.outcomes import mean_iou
from pointtransfer.tasks.segmentation.planning import workload
from pointtransfer.training import job
from studies import make, one_cell, smoke

CPU = torch.device("cpu")
pytestmark = pytest.mark.usefixtures("in_tmp")


def room_cell(strategy="scratch", protocol="finetune", **settings):
    return one_cell(strategy, protocol, "s3dis", **settings)


@pytest.fixture
def rooms():
    return Rooms.open(make(room_cell().fitted_on.prepared).folder)


def state(module):
    return torch.cat([value.flatten() for value in module.state_dict().values()])


@given(st.integers(0, 100))
def test_mean_iou_matches_scikit_learn(seed):
    truth, predicted = np.random.default_rng(seed).integers(0, 13, (2, 15))
    confusion = outside_confusion(truth, predicted, labels=range(13))
    expected = 100 * jaccard_score(truth, predicted, average="macro")
    assert mean_iou(confusion) == pytest.approx(expected)


def test_blocks_give_each_point_its_own_place_once(rooms):
    seen = []
    for clouds, rows, places in Blocks(rooms, np.array([1, 2]), 64, 2).pieces():
        assert clouds.shape[1:] == (64, 3)
        assert np.abs(clouds[..., :2]).max() <= 0.5
        shift = rooms.points[rows] - clouds.reshape(-1, 3)[places]
        np.testing.assert_allclose(shift, np.tile([*shift[0, :2], 0], (len(rows), 1)), atol=1e-5)
        seen += rows.tolist()
    assert seen == list(range(rooms.bounds[1, 0], rooms.bounds[2, 1]))


def test_a_training_block_keeps_labels_with_their_points(rooms):
    feed = Blocks(rooms, np.array([0]), 512, 2)
    assert np.diff(feed.examples()).min() >= 100
    batch, (start, end) = feed.load(feed.examples(), torch.tensor([0]), CPU), feed.examples()[0]
    stored = set(
        zip(rooms.points[start:end, 2].tolist(), rooms.labels[start:end].tolist(), strict=True)
    )
    assert set(zip(batch.points[0, :, 2].tolist(), batch.labels[0].tolist(), strict=True)) == stored


def test_each_point_reads_the_voxel_that_holds_it(rooms):
    ((cloud, rows, places),) = Voxels(rooms, np.array([1]), 0.25, 0.1, 2).pieces()
    assert rows.tolist() == list(range(*rooms.bounds[1]))
    np.testing.assert_array_equal(cloud[0, places, :3] // 0.1, rooms.points[rows] // 0.25)
    assert np.abs(cloud[..., 3:]).max() <= 0.5


@pytest.mark.parametrize("voxel", [0.02, 0.05, 0.1])
def test_a_crop_is_a_whole_square_and_its_padding_is_not_trained_on(rooms, voxel):
    feed, room = Voxels(rooms, np.array([1, 2]), voxel, None, 2), rooms.bounds[1]
    torch.manual_seed(0)
    rows, xy, reach = feed._crop(1), rooms.points[slice(*room), :2], CROP_VOXELS * voxel / 2
    squares = (np.abs(xy - centre).max(1) <= reach for centre in rooms.points[rows, :2])
    assert any(np.array_equal(room[0] + np.flatnonzero(square), rows) for square in squares)

    examples = feed.examples()
    assert set(examples) == {1, 2}
    batch = feed.load(examples, torch.tensor([0, len(examples) - 1]), CPU)
    for cloud, labels in zip(batch.points, batch.labels, strict=True):
        assert len(cloud.unique(dim=0)) == (labels != IGNORED).sum()
        assert np.ptp(cloud[:, :2].numpy(), axis=0).max() < (CROP_VOXELS + 1.01) * voxel


def test_crops_give_s3dis_twenty_thousand_steps_for_under_three_passes_an_epoch():
    """It trains on 204 rooms, and `plan` takes a room to be 35 blocks and 50,000 voxels."""
    cell = next(cell for cell in paper_cells("table1") if cell.encoder.spec.takes_whole_scenes)
    crops, voxels, _ = workload(cell)
    assert 204 * crops / cell.schedule.batch_size * cell.schedule.epochs >= 20_000
    assert 2 < crops * voxels / 50_000 < 3


@pytest.mark.parametrize("backbone", BACKBONES)
def test_every_point_of_the_test_area_is_scored_once(backbone, rooms):
    grid = {"strategies": "point_contrast", "targets": "s3dis", "protocols": "finetune"}
    cell = smoke(grid=grid, backbones=backbone).report.metrics.shows[-1]
    record = read_record(make(cell))
    tested = [rooms.labels[a:b] for a, b in rooms.bounds[np.array(rooms.splits) == "test"]]
    counts = np.bincount(np.concatenate(tested), minlength=13)
    assert np.sum(record["confusion"], 1).tolist() == counts.tolist()
    assert record["pretrained_decoder"]
    assert ("pct@network=segmentation" in cell.target.parts) == (backbone == "pct")


@pytest.mark.parametrize(
    ("strategy", "protocol", "keeps_encoder", "keeps_decoder"),
    [
        ("point_contrast", "probe", True, True),
        ("point_contrast", "finetune", False, False),
        ("supervised", "probe", True, None),
    ],
)
def test_what_arrives_and_what_stays_fixed(
    strategy, protocol, keeps_encoder, keeps_decoder, monkeypatch
):
    seen, train = [], job.train

    def spy(task, *arguments, **options):
        seen.append([state(part) for part in (task.encoder, task.decoder, task.last)])
        history = train(task, *arguments, **options)
        seen.append([state(part) for part in (task.encoder, task.decoder, task.last)])
        return history

    cell = room_cell(strategy, protocol)
    weights = make(cell.encoder).weights
    monkeypatch.setattr(job, "train", spy)
    make(cell)
    encoder = pt.load_encoder(weights)
    decoder = encoder.decoder()
    assert torch.equal(seen[0][0], state(encoder))
    assert load_decoder(weights, decoder) == (keeps_decoder is not None)
    assert torch.equal(seen[0][1], state(decoder)) == (keeps_decoder is not None)
    assert list(map(torch.equal, *seen)) == [keeps_encoder, keeps_encoder, False]


def test_the_segmentation_transformer_has_its_published_size():
    net = pt.build_backbone("pct_segmentation")
    sizes = [sum(p.numel() for p in part.parameters()) for part in (net, net.decoder())]
    assert sizes == [693_120, 1_738_496]
