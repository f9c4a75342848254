import csv

import numpy as np
import pytest
import torch

import pointtransfer as pt
from plain_networks import plain_copy, pointnet_layers
from pointtransfer.analysis.gradients import gradient_norms, layers_of_maps
from pointtransfer.core.records import read_record
from pointtransfer.data.shapes import open_shapes
from pointtransfer.exhibits.figures import gradient_lines, scatter
from pointtransfer.exhibits.notes import GENERATED
from studies import make, smoke, write_boxes

pytestmark = pytest.mark.usefixtures("in_tmp")
BATCHES = [torch.arange(0, 20, 2), torch.arange(1, 20, 2)]


def figure(name, **settings):
    return smoke(exhibits=name, backbones="pointnet", **settings).report.exhibits[0]


@pytest.fixture
def shapes():
    selection = figure("fig4").shows[0].shapes
    make(selection.prepared)
    return open_shapes(selection)


@pytest.fixture
def network():
    torch.manual_seed(0)
    encoder = pt.build_backbone("pointnet", 0.125).eval()
    return encoder, encoder.head(4)


def test_gradient_norms_match_plain_back_propagation(shapes, network):
    encoder, head = map(plain_copy, network)
    expected = []
    for positions in BATCHES:
        encoder.train().zero_grad()
        points = torch.tensor(shapes.dataset.points[shapes.rows[positions]])
        logits = head[2](head[0](pointnet_layers(encoder, points)[-1].amax(1)))
        torch.nn.functional.cross_entropy(logits, torch.tensor(shapes.labels[positions])).backward()
        expected.append([unit.linear.weight.grad.norm() for unit in [*encoder.trunk, encoder.last]])
    got = gradient_norms(*network, shapes, BATCHES)
    torch.testing.assert_close(got, torch.tensor(expected).mean(0), rtol=1e-3, atol=0)


def test_doubling_a_weight_halves_its_gradient_alone(shapes, network):
    before = gradient_norms(*network, shapes, BATCHES)
    network[0].trunk[1].linear.weight.data *= 2
    ratios = gradient_norms(*network, shapes, BATCHES) / before
    assert ratios.tolist() == pytest.approx([1, 0.5, 1, 1, 1], rel=0.02)


def test_the_gradient_figure_draws_and_lists_both_norms():
    exhibit = make(figure("fig4"))
    record, canvas = read_record(exhibit.shows[0]), gradient_lines.draw(exhibit.shows)
    raw, weights = np.array(record["gradient_norms"]), np.array(record["weight_norms"])
    assert [panel.lines[0].get_ydata().tolist() for panel in canvas.axes[::2]] == [
        raw.tolist(),
        (raw * weights).tolist(),
    ]
    assert GENERATED in canvas.get_supxlabel()
    rows = list(csv.DictReader(exhibit.file("csv").read_text().splitlines()))
    assert [float(row["gradient_norm"]) for row in rows[:5]] == raw.tolist()
    assert [row["layer"] for row in rows] == list("12345") * 3 * 2


def test_the_controls_stand_beside_the_figure_and_share_its_norms(in_tmp):
    boxes = write_boxes(in_tmp / "boxes", train=20)
    grid = {"backbones": "pointnet", "strategies": "scratch", "targets": "own"}
    plan = smoke(exhibits="grid_gradients", grid=grid, datasets={"own": {"path": boxes}})
    usual, controls = map(make, plan.report.exhibits)
    assert controls.file("png").name == "grid_gradients_controls.png"
    record = read_record(controls.shows[0])
    assert record["gradient_norms"] == read_record(usual.shows[0])["gradient_norms"]
    true, shuffled, fitted = (
        np.array(record[f"{n}_norms"]) for n in ("gradient", "shuffled", "fitted")
    )
    assert (shuffled != true).all()
    assert (fitted < true / 2).all()  # a head that has learnt so easy a task leaves little to do
    canvas = gradient_lines.draw(controls.shows, gradient_lines.CONTROLS)
    drawn = [panel.lines[0].get_ydata() for panel in canvas.axes]
    np.testing.assert_allclose(drawn, [shuffled / true, fitted])


def test_each_map_is_filed_under_its_layer():
    layers = layers_of_maps(pt.build_backbone("pointmlp", 0.0625), torch.randn(2, 32, 3))
    assert layers == [1, *np.repeat([2, 3, 4, 5], 9)]


def test_the_embedding_holds_each_test_shape_and_keeps_unlike_classes_apart(in_tmp):
    boxes = write_boxes(in_tmp / "boxes", classes=("_flat", "$tall^$"), test=8)
    exhibit = make(figure("fig3", datasets={"modelnet10": {"path": boxes}}, seeds=[3, 4]))
    assert [cell.encoder.seed for cell in exhibit.shows] == [3, 3, 3]
    record = read_record(exhibit.shows[0])
    assert len(set(record["ids"])) == 16
    places, classes = np.array(record["places"]), np.array(record["classes"])
    nearest = np.linalg.norm(places[:, None] - places, axis=-1).argsort()[:, 1]
    assert (classes[nearest] == classes).all()
    canvas = scatter.draw(exhibit.shows)
    assert len(canvas.legends[0].texts) == 2
    assert GENERATED in canvas.get_supxlabel()
