import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file
from sklearn.metrics import balanced_accuracy_score
from sklearn.svm import SVC

import pointtransfer as pt
from invented import invent_all, present, rows
from pointtransfer.cells.transfer import Extraction
from pointtransfer.config.loading import load_config
from pointtransfer.core.cell import with_needs
from pointtransfer.core.records import read_record
from pointtransfer.data.shapes import open_shapes
from pointtransfer.exhibits import intervals
from pointtransfer.exhibits.notes import notes
from pointtransfer.studies.grid import grid_transfers
from pointtransfer.studies.study import Study
from pointtransfer.tasks.classification.feature_files import load_features
from pointtransfer.tasks.classification.few_shot import episodes
from pointtransfer.tasks.classification.knn import votes
from pointtransfer.tasks.classification.robustness import corrupting
from pointtransfer.tasks.classification.svm import fit_svm
from studies import make, one_cell, smoke

pytestmark = pytest.mark.usefixtures("in_tmp")
SMALL = {"ways": [2, 4, 10], "shots": [3], "episodes": 6, "robustness_of": "svm"}
GRID = {"backbones": "pointnet", "strategies": "supervised"}
GRID |= {"protocols": "svm, knn, few_shot, robustness"}
seeds = st.integers(0, 2**31 - 1)


@given(seeds)
def test_knn_is_a_weighted_vote_by_angle(seed):
    rng = np.random.default_rng(seed)
    fitted, labels, scored = (
        rng.normal(size=(30, 4)),
        2 * rng.integers(3, size=30),
        rng.random((5, 4)),
    )
    expected = np.zeros((5, 6))
    for row, query in zip(expected, scored, strict=True):
        distances = 1 - fitted @ query / np.linalg.norm(fitted, axis=1) / np.linalg.norm(query)
        for place in distances.argsort()[:7]:
            row[labels[place]] += 1 / distances[place]
    got = votes(fitted * 1e-3, labels, scored * 1e-3, 7, 6)
    np.testing.assert_allclose(got, expected / expected.sum(1, keepdims=True), atol=1e-6)


@given(seeds)
def test_the_class_mean_and_its_jackknife_are_the_plain_ones(seed):
    rng = np.random.default_rng(seed)
    labels = 2 * np.repeat(np.arange(4), rng.integers(2, 9, 4))
    right = rng.random((2, len(labels))) < 0.6
    ours = intervals.class_mean(right, labels)
    members = np.eye(4)[labels // 2]
    tallies = np.stack(
        [right[..., None] * members, np.broadcast_to(members, (2, *members.shape))], -1
    )
    plain = intervals.jackknife(tallies, lambda sums: 100 * (sums[..., 0] / sums[..., 1]).mean(-1))
    np.testing.assert_allclose(ours.values, plain.values)
    np.testing.assert_allclose(ours.influence, plain.influence, atol=1e-9)


def test_a_few_shot_interval_covers_new_episodes_on_new_shapes():
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(10), 20)
    chances, covered = np.linspace(0.4, 0.9, 10), []
    for _ in range(300):
        right = rng.random(200) < chances[labels]
        drawn = rng.random((30, 10)).argsort(1)[:, :3]
        accuracies = 100 * right.reshape(10, 20).mean(1)[drawn].mean(1)
        asked = np.bincount(drawn.ravel(), minlength=10)[labels]
        of_shapes = intervals.class_mean(right[None], labels, weights=asked)
        mean, low, high = intervals.interval(intervals.with_episodes(of_shapes, accuracies[None]))
        assert mean == pytest.approx(accuracies.mean())
        covered.append(low < 100 * chances.mean() < high)
    assert 0.93 < np.mean(covered) < 0.995


def test_few_shot_is_an_svm_on_each_episode_and_every_arm_gets_the_same():
    cells = smoke(grid=GRID | {"protocols": "few_shot"}, protocols=SMALL, seeds=[0, 1])
    first, *_, last = cells.report.metrics.shows
    assert last.metrics == ("accuracy_2-way_3-shot", "accuracy_4-way_3-shot")
    records = [read_record(make(cell))["episodes"][last.metrics[0]] for cell in (first, last)]
    assert records[0]["asked"] == records[1]["asked"]
    parts = load_features(last.features)[0]
    fitted, scored, expected = parts["fitted"], parts["scored"], []
    for support in episodes(fitted.labels, np.arange(4), 2, 3, 6):
        assert [len(set(row)) for row in support] == [3, 3]
        own = fitted.labels[support.ravel()]
        svm, asked = (
            SVC(kernel="linear").fit(fitted.last[support.ravel()], own),
            np.isin(scored.labels, own),
        )
        expected.append(
            100 * balanced_accuracy_score(scored.labels[asked], svm.predict(scored.last[asked]))
        )
    assert records[1]["accuracies"] == pytest.approx(expected)


def test_episodes_that_the_target_cannot_fill_are_refused():
    with pytest.raises(pt.UserError, match=r"protocols\.ways: 'modelnet40' has only 4 classes"):
        one_cell(protocol="few_shot", protocols={"ways": [5]})
    with pytest.raises(pt.UserError, match=r"2 classes with 6 training shapes.* has 0\. Lower"):
        make(one_cell("scratch", "few_shot", protocols={"ways": [2], "shots": [6]}))


def test_robustness_scores_the_stored_model_on_each_corruption():
    cell = make(one_cell(protocol="robustness", protocols=SMALL))
    metrics, shapes = read_record(cell)["metrics"], open_shapes(cell.scored_on)
    fitted = load_features(cell.fitted.features)[0]["fitted"]
    points = corrupting("add_local", 4)(torch.tensor(shapes.dataset.points[shapes.rows]))
    features = pt.load_encoder(cell.encoder.weights)(points).detach().numpy()
    right = fit_svm(fitted.last, fitted.labels)(features) == shapes.labels
    assert metrics["accuracy_add_local_4"] == pytest.approx(100 * right.mean())
    by_level = [value for name, value in metrics.items() if name[-1].isdigit()]
    assert len(by_level) == 35
    assert metrics["accuracy"] == pytest.approx(np.mean(by_level))


def test_every_protocol_reaches_every_exhibit_with_an_interval_and_a_control():
    plan = smoke(grid=GRID, protocols=SMALL | {"class_mean": True})
    assert sum(isinstance(cell, Extraction) for cell in with_needs([plan.report])) == 2
    results = present(plan)
    compared = [row for row in rows(results / "comparisons.csv") if row["strategy"] != "scratch"]
    assert len(compared) == 2 + 2 + 2 + 8
    values = {
        (row["protocol"], row["metric"]): row["value"]
        for row in rows(results / "metrics.csv")
        if row["strategy"] != "scratch"
    }
    drawn = {(row["protocol"], row["metric"]) for row in rows(results / "figures/grid.csv")}
    for row in compared:
        assert all(row[key] for key in ("low", "high", "control", "gain_low", "gain_high"))
        assert row["mean"] == values[row["protocol"], row["metric"]]
        assert (row["protocol"], row["metric"]) in drawn
    assert compared[-1]["variant"] == "model=svm;corruptions=regenerated"
    for text in ((results / name).read_text() for name in ("tables/grid.md", "report.html")):
        words = [
            "kNN, class mean",
            "Few-shot, 4-way 3-shot",
            "Robustness, drop local",
            "regenerated",
        ]
        assert all(one in text for one in words)


def test_every_protocol_shows_its_divergence():
    plan = smoke(grid=GRID, protocols=SMALL | {"class_mean": True})
    invent_all(plan.report.metrics.shows, lambda cell: {}, lambda cell: True)
    scores = rows(present(plan) / "metrics.csv")
    assert [(row["status"], row["value"]) for row in scores] == [("diverged", "")] * 2 * 14
    assert (plan.results / "tables/grid.md").read_text().count("diverged") == 2 * 14


def test_the_class_mean_trains_nothing_and_stays_out_of_the_papers_tables():
    plain, both = (
        smoke(exhibits="table2", backbones="pointnet", protocols={"class_mean": wanted})
        for wanted in (False, True)
    )
    keys = [[cell.key for cell in plan.report.metrics.shows] for plan in (plain, both)]
    assert keys[0] == keys[1]
    (table,) = both.report.exhibits
    assert "class mean" not in make(table).file("md").read_text()


def test_only_a_protocol_with_a_model_can_be_the_answer():
    plan = smoke(exhibits="answer", grid=GRID, protocols=SMALL)
    assert {cell.protocol for cell in plan.report.metrics.shows} == {"svm"}
    for name in ("answer", "further_density"):
        with pytest.raises(pt.UserError, match=f"'{name}' needs svm, probe or finetune"):
            smoke(exhibits=name, grid=GRID | {"protocols": "knn"})


def test_a_sweep_reaches_the_model_that_robustness_scores():
    sweep = {"finetune.lr": [0.1, 0.2], "protocols.neighbours": [1, 3], "svm.c": [0.5]}
    plan = smoke(grid=GRID | {"protocols": "svm, knn, robustness", "sweep": sweep})
    cells = [cell for cell in plan.report.metrics.shows if cell.encoder.is_untrained]
    assert [
        cell.target.parent.name
        for cell in with_needs(cells)
        if "features" not in str(cell.target) and hasattr(cell, "protocol")
    ] == [
        "svm@svm.c=0.5",
        "knn@protocols.neighbours=1",
        "knn@protocols.neighbours=3",
        "finetune@finetune.lr=0.1",
        "robustness@finetune.lr=0.1",
        "finetune@finetune.lr=0.2",
        "robustness@finetune.lr=0.2",
    ]
    assert cells[0].svm_c == 0.5


def test_too_large_a_sweep_is_refused_before_its_cells_are_built(monkeypatch):
    built, transfer = [], Study.transfer
    monkeypatch.setattr("pointtransfer.studies.grid.MOST_SWEPT_SCORES", 500)
    monkeypatch.setattr(Study, "transfer", lambda *given: built.append(1) or transfer(*given))
    rates = [number / 1000 for number in range(1, 5)]
    sweep = {"pretrain.lr": rates, "finetune.lr": rates}
    config = load_config({"scale": "smoke", "seeds": list(range(10)), "grid": {"sweep": sweep}})
    with pytest.raises(pt.UserError, match="more than 500 scores"):
        grid_transfers(Study(config))
    assert len(built) < 500  # of 12,000


def test_the_ablations_vary_one_setting_each():
    crop, voxel, pct = (one.transfers for one in smoke(exhibits="ablations").report.exhibits)
    plans = [cell.encoder.pretraining for cell in crop if not cell.encoder.is_untrained]
    assert {plan.magnitudes.crop for plan in plans} == {0.2, 0.35, 0.5, 0.65, 0.8}
    assert len(crop) == 2 * (1 + 5)
    assert {cell.encoder.voxel for cell in voxel if cell.encoder.is_untrained} == {
        0.1,
        0.2,
        0.3,
        0.4,
        0.5,
    }
    assert {cell.encoder.regularised_layer for cell in pct} == {None, "2", "3"}


def test_outside_weights_are_no_control_and_their_unknown_data_is_named(in_tmp):
    save_file(pt.build_backbone("pointnet", 0.125).state_dict(), in_tmp / "theirs.safetensors")
    weights = {"theirs": {"path": "theirs.safetensors", "backbone": "pointnet", "up": "y"}}
    grid = GRID | {"strategies": "theirs", "protocols": "knn"}
    control, theirs = smoke(grid=grid, weights=weights).report.metrics.shows
    assert "control" in read_record(make(control.features))
    assert "control" not in read_record(make(theirs.features))
    assert "training data is unknown to us" in " ".join(notes([control, theirs], ""))
    assert "unknown" not in " ".join(notes([control], ""))


@pytest.mark.parametrize("sweep", [{}, {"voxel": [0.1, 0.3], "pretrain.crop": [0.2]}])
def test_the_ablations_follow_the_config_so_that_a_path_has_one_result(sweep):
    plan = smoke(exhibits="all, ablations", voxel=0.2, grid={"sweep": sweep})
    shown = [cell for exhibit in plan.report.exhibits for cell in exhibit.shows]
    for cell in (*shown, *(cell.encoder for cell in shown)):
        assert plan.cell_at(cell.target).key == cell.key


@pytest.mark.parametrize(
    ("exhibit", "layer", "said"),
    [
        ("table5", 2, "At layer 2 of PointNet and at layer 2 of PCT, a point sees no neighbours"),
        ("table5", 3, "At layer 3 of PointNet, a point"),
        ("pct_layer", 2, "At layer 2 of PCT, a point"),
        ("table3", 2, None),
        ("fig2", 2, None),
    ],
)
def test_an_exhibit_says_where_the_regulariser_is_blind(exhibit, layer, said):
    cells = smoke(exhibits=exhibit, regularised_layer=layer).report.exhibits[0].shows
    text = " ".join(notes(cells, ""))
    assert said in text if said else "neighbours" not in text
