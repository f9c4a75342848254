"""Each kind of exhibit, where some cells diverged and where all did."""

import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure as Canvas
from matplotlib.text import Text

from invented import invent_all, invent_finals, predictions, rows
from pointtransfer.cells.analysis import Embedding
from pointtransfer.cells.exhibits import DetectionFigure, Figure
from pointtransfer.cells.training import Encoder
from pointtransfer.cells.transfer import InnerSvms, Transfer
from pointtransfer.exhibits.figures import detection
from pointtransfer.exhibits.summary import as_entry, as_numbers
from pointtransfer.studies.further import OF_THE_GRID
from pointtransfer.tasks.detection.found import Found
from studies import make, smoke

pytestmark = pytest.mark.usefixtures("in_tmp")
GRID = {"backbones": "pointnet", "strategies": "supervised, dae", "protocols": "svm, finetune"}
RIGHT = {"scratch": 40, "supervised": 70, "dae": 95}
KINDS = ["grid", "answer", "grid_gradients", "grid_tsne", *OF_THE_GRID]
KINDS += ["table1", "strl_table2", "strl_indoor_detection", "strl_outdoor_detection"]


def outcome(cell):
    sizes = {"shapes": 9, "fitted_shapes": 9, "points": 64, "classes": ["a", "b"]}
    if isinstance(cell, Encoder):
        return sizes | {"history": [{"pretext": 2}, {"pretext": 1}]}
    if isinstance(cell, InnerSvms):
        inner = {"depth": 3, "accuracy_by_layer": {2: 50}, "metrics": {}, "scored_shapes": 9}
        return sizes | inner
    if isinstance(cell, Transfer):
        right = RIGHT.get(cell.encoder.strategy, 60)
        scores = predictions(right) | {"metrics": dict.fromkeys(cell.metrics, right)}
        scores |= {"ids": list(map(str, range(100))), "worst": []}
        return sizes | scores | {"test": scores}
    if isinstance(cell, Embedding):
        return sizes | {"ids": ["x", "y"], "places": [[0, 1], [2, 3]]}
    norms = {"layers": [1, 2], "maps": ["a", "b"], "gradient_norms": [1, 2], "weight_norms": [3, 4]}
    norms |= {"shuffled_norms": [1, 1], "fitted_norms": [2, 3]}
    return sizes | norms | {"cka": [1, 0.5], "finetune": 10, "pretrain": 20}


def first_seed_of(*strategies):
    return lambda cell: isinstance(cell, Encoder) and cell.strategy in strategies and not cell.seed


def reported(exhibits, diverges):
    """The report, with three seeds. Claims have their own tests, and samples need no result."""
    backbones = "pointnet, votenet, pvrcnn"
    plan = smoke(exhibits=exhibits, grid=GRID, seeds=[0, 1, 2], backbones=backbones)
    report = replace(plan.report, claims=None, samples=None)
    invent_all([cell for one in report.exhibits for cell in one.shows], outcome, diverges)
    invent_finals(report, outcome)
    return make(report)


@pytest.fixture
def drawn(monkeypatch):
    """Each figure that is saved, by name."""
    canvases, save = {}, Canvas.savefig

    def note(canvas, path, dpi):
        canvases[path.name.split(".")[1]] = canvas
        save(canvas, path, dpi=30) if path.suffix == ".png" else path.touch()

    monkeypatch.setattr(Canvas, "savefig", note)
    nothing = Found(np.zeros((0, 7)), np.zeros(0, int), np.zeros(0))
    monkeypatch.setattr(detection, "load_found", lambda path: [nothing] * 100)
    return canvases


def words_in(canvas):
    return " ".join(" ".join(one.get_text().split()) for one in canvas.findobj(Text))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("which", ["one seed", "all"])
def test_every_face_of_an_exhibit_shows_it(kind, which, drawn):
    some = first_seed_of("dae", "strl", "point_contrast")
    report = reported(kind, some if which == "one seed" else lambda cell: True)
    said = f"diverged in {1 if which == 'one seed' else 3} of 3 seeds"
    for exhibit in report.exhibits:
        if exhibit.stem == "answer_modelnet40":
            continue  # the winner's mistakes
        statuses = {
            row["status"] for row in rows(exhibit.file("csv")) if row.get("from") != "truth"
        }
        assert any("diverged" in status for status in statuses)
        boxes = isinstance(exhibit, DetectionFigure)  # the control finds none, and so has no row
        has_rivals = kind == "answer"  # which cannot diverge
        assert ("ok" in statuses) == (has_rivals or (which == "one seed" and not boxes))
        if isinstance(exhibit, Figure):
            has_one_seed = re.search("tsne|detection", exhibit.stem)
            assert ("diverged" if has_one_seed else said) in words_in(drawn[exhibit.stem])
        else:
            assert all(said in exhibit.file(end).read_text() for end in ("md", "tex"))
        assert not re.search(r"\bnan\b", exhibit.file("csv").read_text())
    page = re.sub(r"base64,[^\"]*", "", report.file.read_text())
    assert "<strong>Diverged:</strong>" in page and "the loss was not finite" in page
    assert not re.search(r"\bnan\b|>None<", page)


def test_no_mean_is_given_over_the_seeds_that_are_left(drawn):
    report = reported("grid, further_labels, grid_gradients", first_seed_of("dae"))
    results, page = report.metrics.results, report.file.read_text()
    scores = [row for row in rows(report.metrics.file) if row["strategy"] == "dae"]
    assert list(scores[0])[-2:] == ["digest", "status"]
    assert {(row["seed"], row["value"], row["status"]) for row in scores} == {
        ("0", "", "diverged"),
        ("1", "95.0", "ok"),
        ("2", "95.0", "ok"),
    }
    for file in ("comparisons.csv", "tables/grid.csv", "tables/grid.md"):
        assert not re.search(r"\b95\.0\b", (results / file).read_text())
    assert {bar.get_height() for bar in drawn["grid"].axes[0].patches} == {40, 70}
    assert (
        np.nanmax([y for line in drawn["further_labels"].axes[0].lines for y in line.get_ydata()])
        == 70
    )
    assert len(drawn["grid_gradients"].axes[0].lines) == 2
    assert "PointNet, Point-DAE: diverged in 1 of 3 seeds." in page  # in place of its curve
    assert "2 comparisons could not be made" in page
    assert page.count("the loss was not finite") == 1  # of the encoder, and not of its scores


def test_a_candidate_with_a_diverged_seed_never_wins(drawn):
    results = reported("answer", first_seed_of("dae")).metrics.results
    table = rows(results / "tables/answer.csv")
    assert (table[0]["strategy"], table[0]["verdict"]) == ("supervised", "winner")
    assert [(r["strategy"], r["rank"], r["validation"], r["model"]) for r in table[-2:]] == 2 * [
        ("dae", "", "", "")
    ]
    assert "2 other candidates diverged" in (results / "tables/answer.md").read_text()


def test_a_diverged_control_gives_no_gain(drawn):
    def diverges(cell):
        return isinstance(cell, Transfer) and not cell.encoder.pretraining and not cell.encoder.seed

    report = reported("answer", diverges)
    row = rows(report.metrics.comparisons_file)[-1]
    assert [row[key] for key in ("mean", "control", "gain")] == ["95.0", "", ""]
    assert row["status"] == "control diverged in 1 of 3 seeds"
    assert "the same network diverged in 1 of 3 seeds, so no gain" in report.file.read_text()


@given(st.lists(st.floats(0, 100) | st.just(np.nan), min_size=1, max_size=5))
def test_an_entry_is_a_number_only_if_no_seed_diverged(values):
    means, spreads = as_numbers({"score": values})
    lost = bool(np.isnan(values).any())
    assert as_entry(values).startswith("diverged") == np.isnan(means["score"]) == lost
    assert (spreads["score/sd"] is None) == (lost or len(values) == 1)
