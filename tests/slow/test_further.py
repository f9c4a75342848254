from argparse import Namespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import pointtransfer as pt
from invented import invent
from invented import rows as rows_of
from pointtransfer.analysis.drift import linear_cka
from pointtransfer.analysis.operations import operations_in
from pointtransfer.cells.training import Encoder
from pointtransfer.cells.transfer import Extraction
from pointtransfer.cli import status
from pointtransfer.core.cell import with_needs
from pointtransfer.core.errors import UserError
from pointtransfer.core.records import read_record
from pointtransfer.data.shapes import open_shapes
from pointtransfer.exhibits.figures import lines
from pointtransfer.exhibits.figures.further_plots import PLOTS
from pointtransfer.exhibits.notes import GENERATED, settings
from pointtransfer.studies.axes import select
from pointtransfer.studies.costs import cost_of
from pointtransfer.studies.further import OF_THE_GRID
from pointtransfer.tasks.classification.few_labels import subset
from pointtransfer.tasks.classification.network import Classification
from pointtransfer.tasks.classification.svm import fit_svm
from pointtransfer.tasks.encoders import open_encoder
from pointtransfer.training import job
from pointtransfer.transforms.batch import Batch
from snippets import write_files
from studies import make, smoke

pytestmark = pytest.mark.usefixtures("in_tmp")
CPU = torch.device("cpu")
GRID = {"backbones": "pointnet", "strategies": "point_contrast", "protocols": "svm,finetune"}
seeds = st.integers(0, 2**31 - 1)


def exhibit(name, grid=GRID, **settings):
    return smoke(exhibits=name, grid=grid, **settings).report.exhibits[-1]


def test_status_has_one_column_for_a_protocol_and_its_variants(capsys, monkeypatch):
    plan = smoke(exhibits=list(OF_THE_GRID), grid=GRID)
    invent(next(cell for cell in plan.report.metrics.shows if cell.few_labels))
    monkeypatch.setattr(status, "plan_of", lambda *given: plan)
    status.main(Namespace(configfile=None, config=None))
    shown = capsys.readouterr().out
    headings = shown.split("modelnet40\n")[1].splitlines()[0].split()
    assert headings[3:] == ["drift", "features", "finetune", "operations", "svm"]
    assert "1 done, " in shown and max(map(len, shown.splitlines())) < 110


def features(seed, shapes=12):
    rng = np.random.default_rng(seed)
    return rng.normal(3, 1, (shapes, 5)), rng.normal(-1, 2, (shapes, 20)), rng


@given(seeds, st.integers(3, 40))
def test_cka_is_the_normalised_hsic_of_linear_kernels(seed, shapes):
    x, y, _ = features(seed, shapes)
    centring = np.eye(shapes) - 1 / shapes

    def hsic(a, b):
        return np.trace(a @ a.T @ centring @ b @ b.T @ centring)

    assert linear_cka(x, y) == pytest.approx(hsic(x, y) / np.sqrt(hsic(x, x) * hsic(y, y)))


@given(seeds)
def test_cka_ignores_rotation_scale_and_shift_but_not_stretching(seed):
    x, y, rng = features(seed)
    moved = 7 * x @ np.linalg.qr(rng.normal(size=(5, 5)))[0] + rng.normal(size=5)
    assert linear_cka(x, moved) == pytest.approx(1)
    assert linear_cka(moved, y) == pytest.approx(linear_cka(y, x))
    assert linear_cka(x, x * [100, 1, 1, 1, 1]) < 0.99
    assert linear_cka(x, np.full_like(y, 0.1)) is None


@given(st.lists(st.integers(0, 4), min_size=1, max_size=200), st.floats(0.001, 1), seeds)
def test_subsets_are_stratified_and_nested(labels, share, seed):
    labels = np.array(labels)
    kept = subset(labels, share, seed)
    assert len(set(kept)) == len(kept)
    for label in set(labels):
        wanted = max(1, share * (labels == label).sum())
        assert abs((labels[kept] == label).sum() - wanted) <= 0.5
    assert set(subset(labels, share / 3, seed)) <= set(kept)


def test_each_seed_draws_its_own_subset():
    assert len({tuple(subset(np.arange(100) % 4, 0.2, seed)) for seed in (0, 1, 2, 0)}) == 3


@pytest.mark.parametrize(("steps", "epoch"), [(1, 20), (0.5, 10), (0, 8)])
def test_every_strategy_trains_on_the_same_few_labels(steps, epoch, monkeypatch):
    seen = []
    shown = exhibit("further_labels", further={"label_steps": steps}).shows
    for cell in shown:
        make(cell.encoder)
    monkeypatch.setattr(job, "train", lambda task, shapes, *_: seen.append(shapes) or [])
    cells = [make(cell) for cell in shown if cell.few_labels and cell.protocol == "finetune"]
    control, pretrained = seen
    assert control.ids.tolist() == pretrained.ids.tolist()
    assert (len(control), len(set(control.ids))) == (epoch, 8)
    everything = open_shapes(cells[0].fitted_on)
    truth = dict(zip(everything.ids, everything.labels, strict=True))
    assert [truth[name] for name in control.ids] == control.labels.tolist()


def test_operations_match_a_count_by_hand():
    task = Classification(pt.build_backbone("pointnet", 0.25), 4, frozen=False, rotate=False)
    counted = operations_in(task, Batch(torch.randn(3, 50, 3), torch.arange(3)))
    first, later, head = 3 * 16, 16 * 16 + 16 * 16 + 16 * 32 + 32 * 256, 256 * 128 + 128 * 4
    # A map takes three products, of two operations a weight. The input needs no gradient.
    augmenting = 2 * 3 * 3
    assert counted == 3 * (50 * (augmenting + 4 * first + 6 * later) + 6 * head)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("further")


@pytest.fixture
def run(folder, monkeypatch):
    monkeypatch.chdir(folder)
    plan = smoke(exhibits=list(OF_THE_GRID), grid=GRID, seeds=[0, 1])
    make(plan.report)
    return {one.name: one for one in plan.report.exhibits} | {"metrics": plan.report.metrics}


def test_each_figure_draws_the_means_of_its_csv_beside_the_control(run):
    for name, plot in PLOTS.items():
        rows = rows_of(run[name].file("csv"))
        canvas = lines.draw(run[name], list(plot.points(run[name])))
        assert GENERATED in canvas.get_supxlabel()
        assert "range of 2 seeds" in canvas.get_label()
        for line, strategy in zip(canvas.axes[0].lines, ["scratch", "point_contrast"], strict=True):
            own = [
                r for r in rows if (r["strategy"], r["protocol"]) == (strategy, rows[0]["protocol"])
            ]
            assert len(own) == 2 * len(line.get_xdata()) >= 4
            for x, y in line.get_xydata():
                values = [float(r[plot.y.column]) for r in own if float(r[plot.x.column]) == x]
                assert y == pytest.approx(np.mean(values), abs=1e-3)


def test_scores_join_the_metrics_and_meet_their_own_controls(run):
    rows = rows_of(run["metrics"].file)
    own = [r for r in rows if (r["strategy"], r["seed"]) == ("point_contrast", "0")]
    fewer = ["label_share=0.4", "point_share=0.25"]
    assert sorted((r["protocol"], r["variant"]) for r in own) == sorted(
        [("svm", v) for v in [*fewer, *(f"layer={n}" for n in ("first", 2, 3, 4, "last"))]]
        + [("finetune", v) for v in [*fewer, "", "epochs=1"]]
    )
    compared = rows_of(run["metrics"].comparisons_file)
    controls = {(r["protocol"], r["variant"]): r for r in compared if r["strategy"] == "scratch"}
    for row in (row for row in compared if row["strategy"] != "scratch"):
        assert row["control"] == controls[row["protocol"], row["variant"]]["mean"]


@torch.no_grad()
def layer_of(encoder, number, selection):
    shapes = open_shapes(selection)
    points = torch.tensor(shapes.dataset.points[shapes.rows])
    return encoder.encode(points, [number]).pooled[number].numpy(), shapes.labels


def test_inner_layers_and_drift_are_those_of_the_stored_networks(run):
    inner, drift = run["further_layers"].shows[1], run["further_drift"].shows[0]
    before = open_encoder(inner.encoder, open_shapes(inner.fitted_on), CPU)
    after = pt.load_encoder(drift.tuned.model)
    for number in (2, 3, 4):
        svm = fit_svm(*layer_of(before, number, inner.fitted_on))
        held_out, labels = layer_of(before, number, inner.scored_on)
        accuracy = read_record(inner)["accuracy_by_layer"][str(number)]
        assert accuracy == pytest.approx(100 * (svm(held_out) == labels).mean())
        cka = linear_cka(held_out, layer_of(after, number, inner.scored_on)[0])
        assert read_record(drift)["cka"][number - 1] == pytest.approx(cka)
        assert cka < 0.9999


def test_thinning_nothing_gives_the_fitted_cells_own_predictions(run):
    for cell in exhibit("further_density", further={"point_shares": [0.999]}).shows[::2]:
        assert read_record(make(cell))["predicted"] == read_record(cell.fitted)["predicted"]
    assert {row["points"] for row in rows_of(run["further_density"].file("csv"))} == {"16", "64"}


def test_compute_grows_with_the_epochs_and_includes_pretraining(run):
    rows = rows_of(run["further_compute"].file("csv"))
    spent = {(row["strategy"], row["variant"]): int(row["operations"]) for row in rows}
    an_epoch = spent["scratch", "epochs=1"]
    assert (spent["scratch", ""], spent["scratch", "epochs=4"]) == (2 * an_epoch, 4 * an_epoch)
    assert spent["point_contrast", ""] - spent["point_contrast", "epochs=1"] == an_epoch
    count = run["further_compute"].analyses[-1]
    seen = 2 * read_record(count.encoder)["shapes"]
    pretraining = spent["point_contrast", ""] - spent["scratch", ""]
    assert pretraining == pytest.approx(seen * read_record(count)["pretrain"])
    assert pretraining > 0


def test_plugins_are_measured_too(in_tmp):
    write_files("extending.md", in_tmp)
    plugins = {"local": {"backbone": "local_net.py"}, "upright": {"strategy": "which_way_up.py"}}
    grid = {"backbones": "local", "strategies": "upright", "protocols": "svm"}
    figures = smoke(exhibits=list(OF_THE_GRID), grid=grid, plugins=plugins).report.exhibits
    places = {}
    for figure in figures:
        for cell in figure.shows:
            make(cell)
        points = PLOTS[figure.name].points(figure)
        places[figure.name] = [one.x for one in points if one.cell.encoder.pretraining]
    assert places["further_layers"] == places["further_drift"] == [1, 2]
    assert [len(places[name]) for name in OF_THE_GRID] == [2] * 5


def test_the_encoder_only_cell_starts_from_the_controls_decoder(monkeypatch):
    starts = []

    def note(task, *arguments):
        parts = task.encoder, task.decoder
        starts.append([torch.nn.utils.parameters_to_vector(p.parameters()) for p in parts])
        return []

    table = exhibit("further_encoder_only", backbones="pointnet")
    for cell in table.shows:
        make(cell.encoder)
    monkeypatch.setattr(job, "train", note)
    make(table)
    control, _, whole, encoder_only = starts
    assert list(map(torch.equal, encoder_only, whole)) == [True, False]
    assert list(map(torch.equal, encoder_only, control)) == [False, True]
    assert [read_record(c)["pretrained_decoder"] for c in table.shows] == [
        False,
        False,
        True,
        False,
    ]
    assert "| Point contrast, encoder only |" in table.file("md").read_text()


def test_further_is_apart_from_all_and_shares_the_grids_cells():
    assert not any("further" in one.name for one in smoke().report.exhibits)
    grid = {cell.target: cell.digest for cell in with_needs([exhibit("grid")])}
    plan = smoke(exhibits=list(OF_THE_GRID), grid=GRID)
    cells = with_needs(plan.report.exhibits)
    assert all(grid[cell.target] == cell.digest for cell in cells if cell.target in grid)
    assert all(cell.target in grid for cell in cells if isinstance(cell, Encoder | Extraction))
    assert len(select(cells, {"protocol": ["drift"]})) == 2


def test_fewer_steps_are_estimated_to_cost_less():
    def seconds(steps):
        plan = smoke(exhibits="further_labels", grid=GRID, further={"label_steps": steps})
        return sum(cost_of(cell, plan.config, False).seconds for cell in plan.report.metrics.shows)

    assert seconds(0) < seconds(0.7) < seconds(1)


def test_a_backbone_has_its_own_seeds_and_epochs_and_exhibits_say_so():
    networks = {"dgcnn": {"seeds": [5], "epochs": {"pretrain": 1, "segment": 7}}}
    grid = {"backbones": "pointnet,dgcnn", "strategies": "supervised", "protocols": "svm"}
    settings = {"seeds": [0, 1], "networks": networks}
    table = make(exhibit("grid", grid, **settings))
    assert [row["seeds"] for row in rows_of(table.file("csv"))] == ["2", "2", "1", "1"]
    assert "there are: PointNet 2, DGCNN 1." in table.file("md").read_text()
    assert "Epochs of pre-training: DGCNN 1, PointNet 2." in table.file("md").read_text()
    assert len(read_record(table.shows[-1].encoder)["history"]) == 1
    assert [c.encoder.seed for c in exhibit("grid_tsne", grid, **settings).shows] == [0, 0, 5, 5]
    rooms = exhibit("table1", grid, backbones="pointnet,dgcnn", **settings).shows
    assert {c.encoder.backbone: c.schedule.epochs for c in rooms} == {"pointnet": 2, "dgcnn": 7}


def test_a_backbone_has_its_own_rate_in_one_stage():
    grid = {"backbones": "pointnet,pct", "strategies": "supervised", "protocols": "probe,finetune"}
    cells = exhibit("grid", grid, networks={"pct": {"lr": {"finetune": "1e-2"}}}).shows
    assert {(c.encoder.backbone, c.protocol) for c in cells if c.schedule.lr == 0.01} == {
        ("pct", "finetune")
    }
    assert {c.encoder.pretraining.schedule.lr for c in cells if c.encoder.pretraining} == {0.003}
    assert "Learning rate of fine-tuning: PCT 0.01, PointNet 0.003." in settings(cells)


def test_a_caption_gives_each_backbones_points_without_pre_training_too():
    grid = {"backbones": "pointnet,dgcnn", "strategies": "scratch", "protocols": "finetune"}
    cells = exhibit("grid", grid, networks={"dgcnn": {"points": 32}}).shows
    assert "Points a shape: PointNet 64, DGCNN 32." in settings(cells)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"networks": {"pct": {"epochs": 3}}}, "networks.pct.epochs: name the stages"),
        ({"networks": {"pct": {"lr": {"probe": 0}}}}, "networks.pct.lr.probe: should be greater"),
        ({"networks": {"pct": {"lr": {"finetun": 1}}}}, "finetune"),
        ({"networks": {"votenet": {"epochs": {"finetune": 3}}}}, "its own stages"),
        ({"networks": {"pct": {"seeds": [1]}}, "exhibits": "answer"}, "the same 'seeds'"),
        ({"further": {"label_shares": [10]}}, "further.label_shares: should be less than 1"),
        ({"grid": {"targets": "s3dis"}, "exhibits": "further_drift"}, "needs shapes"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(UserError, match=message):
        smoke(**settings)
