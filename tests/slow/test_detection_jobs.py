import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import pointtransfer as pt
from pointtransfer.cells.detection import Detection
from pointtransfer.core.errors import UserError
from pointtransfer.core.records import read_record
from pointtransfer.data.detection.drives import Drives
from pointtransfer.data.detection.prepared import Frame, Frames
from pointtransfer.ops import precision
from pointtransfer.pretraining.lidar import load_views, view
from pointtransfer.registry.catalogue import NOTICE_FILE
from pointtransfer.runner.plan import Plan
from pointtransfer.synthetic.kitti import generate_kitti
from pointtransfer.synthetic.kitti_raw import generate_kitti_raw
from pointtransfer.tasks.detection.feeding import find_all, loader
from pointtransfer.tasks.detection.found import load_found
from pointtransfer.tasks.detection.score import initial_detector
from pointtransfer.training.loop import train
from studies import make, smoke

CPU = torch.device("cpu")
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
EXHIBITS = ["strl_indoor_detection", "strl_outdoor_detection"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("detection")


@pytest.fixture(params=EXHIBITS)
def cells(request, folder, monkeypatch):
    """From scratch, and pre-trained."""
    monkeypatch.chdir(folder)
    return [make(cell) for cell in smoke(exhibits=request.param).report.metrics.shows]


def frames_of(selection):
    return Frames.open(selection.prepared.folder, selection.splits)


def test_the_pretrained_backbone_arrives_in_the_detector_and_nothing_else_differs(cells):
    scratch, pretrained = (initial_detector(cell).state_dict() for cell in cells)
    stored = {f"encoder.{key}": value for key, value in load_file(cells[1].encoder.weights).items()}
    assert stored.keys() == {key for key in pretrained if key.startswith("encoder.")}
    for key, value in pretrained.items():
        assert torch.equal(value, stored.get(key, scratch[key]))
        assert torch.equal(value, scratch[key]) == (key not in stored), key


def test_the_stored_boxes_give_the_recorded_scores(cells):
    frames, record = frames_of(cells[1].scored_on), read_record(cells[1])
    assert initial_detector(cells[1]).score(load_found(cells[1].found), frames) == record["metrics"]
    assert record["ids"] == list(frames.ids)
    assert not set(frames.ids) & set(frames_of(cells[1].fitted_on).ids)


def test_embed_refuses_a_detector(cells):
    with pytest.raises(UserError, match="belongs to a detector"):
        pt.embed(cells[1].model, [])


def odd_frames(usual):
    """With no objects, with three points, with one, and with none."""
    points, boxes, labels = usual.points, usual.boxes, usual.labels
    parts = [(points, boxes[:0], labels[:0]), *((points[:n], boxes, labels) for n in (3, 1, 0))]
    return [Frame(str(number), *part) for number, part in enumerate(parts)]


@pytest.mark.parametrize("chosen", [(0, 0), (1, 2), (3, 3), (0, 1, 2, 3)])
def test_scenes_with_no_objects_or_few_points_train_and_score(cells, chosen):
    detector, schedule = initial_detector(cells[0]), cells[0].schedule
    frames = [odd_frames(frames_of(cells[0].fitted_on)[0])[at] for at in chosen]
    history = train(detector, frames, schedule, 0, DEVICE, loader(detector, frames, augment=True))
    assert np.isfinite([*history[-1].values()]).all() and sum(history[-1].values()) > 0
    for frame, found in zip(frames, find_all(detector, frames, 3, DEVICE), strict=True):
        assert np.isfinite(found.boxes).all() and (len(frame.points) or not len(found.boxes))


def test_a_frames_boxes_do_not_depend_on_its_batch(cells):
    detector, frames = initial_detector(cells[1]).double(), frames_of(cells[1].scored_on)
    frames = [Frame(f.id, np.float64(f.points), f.boxes, f.labels) for f in frames]
    alone, together = (find_all(detector, frames, batch, CPU) for batch in (1, 3))
    assert sum(len(found.boxes) for found in alone)
    for one, other in zip(alone, together, strict=True):
        np.testing.assert_allclose(one.boxes, other.boxes, atol=1e-6)


def losses_of(cell, mixed=False, device=CPU):
    detector, frames = initial_detector(cell).to(device).train(), frames_of(cell.fitted_on)
    with precision.mixed(mixed):
        losses = detector(loader(detector, frames, augment=True)(frames, torch.arange(4), device))
    torch.autograd.backward([*losses.values()])
    assert all(parameter.grad.isfinite().all() for parameter in detector.parameters())
    return {name: loss.item() for name, loss in losses.items()}


def test_a_gpus_code_and_mixed_precision_give_the_same_losses(cells, monkeypatch):
    usual = losses_of(cells[0])
    assert losses_of(cells[0]) == usual
    first = next(iter(usual))  # later terms follow choices that rounding can turn
    assert losses_of(cells[0], mixed=True)[first] == pytest.approx(usual[first], rel=0.1)
    monkeypatch.setattr("pointtransfer.ops.kernels.has_kernels", lambda tensor: False)
    assert losses_of(cells[0]) == pytest.approx(usual, rel=0.02)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_gives_the_same_first_loss(cells):
    usual, on_gpu = losses_of(cells[0]), losses_of(cells[0], device=DEVICE)
    first = next(iter(usual))  # later terms follow random draws, which differ by device
    assert on_gpu[first] == pytest.approx(usual[first], rel=0.02)


def test_a_view_of_a_sweep_keeps_metres_reflectance_and_enough_points():
    random = np.random.default_rng(0)
    torch.manual_seed(0)
    ahead = random.uniform([0, -30, -2], [30, 30, 0], (900, 3))
    points = np.float32(np.c_[[*ahead, *-ahead], np.arange(1800)])  # the rest are behind the car
    views = [view(points, 500, random) for _ in range(40)]
    assert 500 <= min(map(len, views)) < max(map(len, views)) == 900
    for seen in views:
        before = points[seen[:, 3].astype(int), :3]
        factors = np.linalg.norm(seen[:, :3], axis=1) / np.linalg.norm(before, axis=1)
        assert np.ptp(factors) < 1e-4 and 0.95 <= factors[0] <= 1.05


def test_a_sweeps_partner_is_near_it_and_comes_in_its_frame(monkeypatch):
    monkeypatch.setattr("pointtransfer.pretraining.lidar.view", lambda points, *_: points)
    monkeypatch.setattr(Drives, "window", lambda self, at: range(at - 2, at + 3))
    monkeypatch.setattr(Drives, "points", lambda self, at, frame_of: np.float32([[at, frame_of]]))
    views = load_views(8, object.__new__(Drives), torch.full([100], 7), CPU).points[:, 0]
    assert views[:100].unique().tolist() == [7] and views[100:, 1].unique().tolist() == [7]
    assert views[100:, 0].unique().tolist() == [5, 6, 7, 8, 9]


def test_the_paper_scale_has_the_published_settings(in_tmp):
    plan = Plan({"scale": "paper", "seeds": [0], "exhibits": EXHIBITS})
    cells = [c for c in plan.cells if isinstance(c, Detection) and c.encoder.pretraining]
    settings = {
        (c.encoder.backbone, c.encoder.source_name, c.scored_on.name): [
            (s.epochs, s.batch_size, s.lr) for s in (c.encoder.pretraining.schedule, c.schedule)
        ]
        for c in cells
    }
    assert settings == {
        ("votenet", "scannet", "sunrgbd"): [(100, 32, 0.001), (180, 8, 0.001)],
        ("pvrcnn", "kitti_raw", "kitti"): [(50, 32, 0.004), (80, 2, 0.01)],
    }


def test_naming_backbones_leaves_the_detectors_out(in_tmp):
    def names(**settings):
        return {exhibit.name for exhibit in smoke(**settings).report.exhibits} & set(EXHIBITS)

    assert names() == set(EXHIBITS)
    assert not names(backbones=["pointnet"])
    assert names(backbones=["pvrcnn"], exhibits="strl") == {EXHIBITS[1]}


def test_real_drives_are_refused_under_a_list_of_frames_that_they_were_not_kept_from(in_tmp):
    generate_kitti(in_tmp / "frames", train=2, test=1)
    generate_kitti_raw(in_tmp / "drives", train=1, test=0)
    for notice in in_tmp.rglob(NOTICE_FILE):
        notice.unlink()
    shutil.rmtree(in_tmp / "drives/ImageSets", ignore_errors=True)
    paths = {"kitti": {"path": "frames"}, "kitti_raw": {"path": "drives"}}
    with pytest.raises(UserError, match="may have seen its drives"):
        make(smoke(exhibits=EXHIBITS[1], datasets=paths).report.metrics.shows[1])


def test_a_detection_dataset_under_another_name_is_told_its_own(in_tmp):
    generate_kitti(in_tmp / "frames", train=1, test=1)
    with pytest.raises(UserError, match="name it 'kitti'"):
        smoke(datasets={"streets": {"path": "frames"}})
