import json
import re
from contextlib import chdir

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix
from sklearn.svm import SVC

from invented import invent, predictions, rows, scored
from pointtransfer.cells.answer import AnswerTable
from pointtransfer.cells.training import Encoder
from pointtransfer.cells.transfer import Transfer
from pointtransfer.core.cell import with_needs
from pointtransfer.core.files import write_text
from pointtransfer.core.records import read_record
from pointtransfer.data.rooms.prepared import Rooms
from pointtransfer.data.shapes import open_shapes
from pointtransfer.exhibits.ranking import Ranking, confusion_of
from pointtransfer.tasks.classification import outcomes
from pointtransfer.tasks.classification.svm import fit_svm
from studies import make, smoke, write_boxes

pytestmark = pytest.mark.usefixtures("in_tmp")
GRID = {"backbones": "pointnet", "strategies": "supervised, dae", "protocols": "svm"}


def table_of(outcome, of_rival, **settings):
    plan = scored(outcome, **{"exhibits": "answer", "grid": GRID} | settings)
    table = next(one for one in plan.report.exhibits if isinstance(one, AnswerTable))
    (final,) = table.finals
    for cell in final.rivals:
        invent(cell, classes=["a", "b"], seconds=1, **of_rival(cell))
    invent(final, fitted_shapes=9, fitted_splits=["train", "validation"])
    return rows(make(table).file("csv")), table.file("md").read_text()


def answer(validation, test, forest=5, **settings):
    """The table's rows and words, where each strategy gets so many of 100 shapes right."""

    def outcome(cell):
        strategy, luck = cell.encoder.strategy, cell.encoder.seed == 1
        on_test = predictions(test[strategy] - luck)
        return predictions(validation[strategy] + luck) | {"test": on_test}

    def of_rival(cell):
        scores = predictions(forest if cell.spec.learns else 2)
        return scores | {"test": scores}

    return table_of(outcome, of_rival, **{"seeds": [0, 1, 2]} | settings)


def by_strategy(scratch, supervised, dae):
    return {"scratch": scratch, "supervised": supervised, "dae": dae}


@pytest.mark.parametrize(
    ("scenes", "right", "heading"),
    [(1, 72, "No network clearly beats"), (1, 90, "The winner"), (5, 72, "The winner")],
)
def test_a_small_lead_on_one_scene_does_not_displace_the_forest(scenes, right, heading):
    def confusions(right):
        one = [[right, 100 - right], [100 - right, right]]
        scores = {"confusions": [one] * scenes, "confusion": (scenes * np.array(one)).tolist()}
        scores["metrics"] = {"miou": 100 * right / (200 - right), "accuracy": right}
        return scores | {"ids": [*"abcde"[:scenes]], "scored_shapes": scenes}

    grid = GRID | {"targets": "s3dis", "protocols": "finetune"}
    _, words = table_of(
        lambda cell: confusions(right),
        lambda cell: confusions(70 if cell.spec.learns else 50),
        grid=grid,
    )
    assert words.startswith(f"## {heading}")
    assert ("that lead may be luck" in words) == (heading != "The winner")


def test_the_test_split_plays_no_part_in_the_choice():
    validation = by_strategy(50, 80, 78)
    agreeing, _ = answer(validation, by_strategy(40, 90, 60))
    opposed, words = answer(validation, by_strategy(99, 10, 100), name="opposed")
    chosen = [key for key in agreeing[0] if "test" not in key and key != "model"]
    assert [[*map(row.get, chosen)] for row in agreeing] == [
        [*map(row.get, chosen)] for row in opposed
    ]
    assert [(row["strategy"], row["verdict"], row["test"]) for row in opposed] == [
        ("supervised", "winner", "9.67"),
        ("dae", "too close to tell", "99.67"),
        ("scratch", "behind", "98.67"),
        ("", "behind", "5.0"),
        ("", "behind", "2.0"),
    ]
    assert "/supervised/seed1/" in opposed[0]["model"]  # the best on validation, the worst on test
    assert "falls behind PointNet · Point-DAE · SVM" in words
    assert "Pre-training harms it" in words


def test_the_words_name_the_winner_its_equals_and_its_control():
    table, words = answer(by_strategy(50, 80, 78), by_strategy(40, 90, 60))
    assert "The winner on ModelNet40 (generated, 4 classes): PointNet · Supervised · SVM" in words
    assert "cannot tell it from 1 of the 4 others: PointNet · Point-DAE · SVM." in words
    assert "Pre-training helps it" in words and "the gain is +50.0 points" in words
    assert "one shape moves a score by 1.0 points" in words
    assert "One seed" not in words
    assert "pointtransfer predict results/smoke FILES" in words
    assert "expect 89.7% accuracy" in words and "classical model scores 5.0%" in words
    assert table[0]["seconds"] == "201.0"  # the encoder, its features and the SVM


@pytest.mark.parametrize(
    ("found", "split"), [((0, 5), "validation"), ((5, 0), "test"), ((1, 1), None)]
)
def test_a_winner_that_does_no_better_than_the_largest_class_is_not_called_one(found, split):
    def outcome(found):
        """Of five cracked parts among sixty, so many are found on validation and on test."""
        labels = [0] * 5 + [1] * 55
        validation, test = (
            {"labels": labels, "predicted": [0] * count + [1] * (60 - count), "scored_shapes": 60}
            | {"metrics": {"accuracy": 100 * (55 + count) / 60}}
            for count in found
        )
        return validation | {"test": test}

    table, words = table_of(lambda cell: outcome(found), lambda cell: outcome((0, 0)))
    assert (table[0]["protocol"] == "largest_class") == (split == "validation")
    assert ("The winner on" in words) == (split is None)
    assert ("No candidate beats always answering 'b'" in words) == bool(split)
    assert (f"scores 91.7% accuracy on the {split} split" in words) == bool(split)


def test_equal_scores_go_to_pretraining_whatever_the_test_says():
    table, words = answer(by_strategy(80, 80, 80), by_strategy(90, 10, 10), forest=80, seeds=[0])
    assert [row["strategy"] or row["protocol"] for row in table] == [
        *("supervised", "dae", "scratch", "forest", "largest_class")
    ]
    assert "cannot tell it from 3 of the 4 others" in words and "One seed" in words


def test_a_classical_winner_is_named_first():
    table, words = answer(by_strategy(50, 80, 78), by_strategy(40, 90, 60), forest=95)
    assert words.startswith("## No network beats the classical model on ModelNet40")
    assert "/cells/answer/modelnet40/forest/" in table[0]["model"]
    assert "The best network, PointNet · Supervised · SVM, scores 80.3%" in words


def test_the_estimate_is_not_inflated_by_a_choice_among_guessers():
    rng, labels = np.random.default_rng(0), np.arange(100) % 2

    def guesses(cell):
        listed = {
            "labels": labels,
            "predicted": rng.integers(0, 2, 100),
            "folds": np.arange(100) // 20,
        }
        return predictions(0) | {name: values.tolist() for name, values in listed.items()}

    plan = scored(guesses, exhibits="answer", grid=GRID, answer={"folds": 5})
    (final,) = plan.report.exhibits[0].finals
    best, estimates = [], []
    for _ in range(30):
        for cell in (*final.transfers, *final.rivals):
            record = {"format": 2, "digest": "", **guesses(cell)}
            write_text(cell.target, json.dumps(record))
        ranking = Ranking(final)
        best.append(ranking.winner.validation.mean), estimates.append(ranking.unbiased.test.mean)
    assert np.mean(best) > 54 and np.mean(estimates) == pytest.approx(50, abs=2.5)


def test_scoring_on_validation_keeps_the_test_split_sealed():
    table, words = answer(by_strategy(50, 80, 78), by_strategy(41, 91, 61), score_on="validation")
    assert {row[key] for row in table for key in row if "test" in key} == {""}
    assert "No test score is shown" in words and "90.7" not in words
    assert "seems to help it, on the split that picked it" in words


def test_no_cell_is_trained_twice_or_on_held_out_shapes(in_tmp):
    own = {"own": {"path": write_boxes(in_tmp / "boxes")}}
    settings = {"datasets": own, "grid": {"source": "own", "targets": "own"}}

    def trained(**more):
        cells = with_needs(smoke(**settings, **more).wanted)
        return {cell for cell in cells if isinstance(cell, Encoder | Transfer)}

    cells = trained(exhibits="answer")
    assert cells == trained(exhibits="answer, grid", score_on="validation")
    assert len(cells) == len(trained(exhibits="grid"))
    learnt = [cell.source if isinstance(cell, Encoder) else cell.fitted_on for cell in cells]
    assert {shapes.splits for shapes in learnt if shapes} == {("train",)}


def test_exact_copies_are_one_unit_and_the_surest_mistake_is_the_worst():
    ids, checksums = np.array(list("abcd")), np.array(list("xyxz"))
    margins, predicted = np.array([1, 0, 2, 5]), np.array([1, 0, 1, 1])
    outcome = outcomes.of_shapes(ids, checksums, np.zeros(4, int), predicted, margins)
    assert (outcome["units"], outcome["worst"]) == ([0, 1, 0, 2], [3, 2, 0])


def test_an_svms_margins_match_scikit_learn():
    rng = np.random.default_rng(0)
    features, labels = rng.normal(size=(60, 5)), np.arange(60) % 3
    outside = SVC(kernel="linear", decision_function_shape="ovo").fit(features, labels)
    margins = fit_svm(features, labels).margins
    for column, (first, second) in enumerate([(0, 1), (0, 2), (1, 2)]):
        expected, rows_of = outside.decision_function(features)[:, column], np.ones(60, int)
        ahead, behind = first * rows_of, second * rows_of
        assert margins(features, ahead, behind) == pytest.approx(expected, abs=0.02)
        assert margins(features, behind, ahead) == pytest.approx(-expected, abs=0.02)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A real run on two targets: rooms, and shapes of which one test file is mislabelled."""
    with chdir(folder := tmp_path_factory.mktemp("answer")):
        boxes = write_boxes(folder / "boxes", classes=("$\\flat$", "<b>tall"), train=10)
        next(boxes.glob("$*/test/*")).rename(boxes / "<b>tall/test/<img src=x> é.npy")
        grid = {"backbones": "pointnet", "strategies": "point_contrast", "source": "own"}
        grid |= {"targets": "own, s3dis", "protocols": "svm, probe"}
        rooms = {"s3dis": {"classes": 13, "train": 3, "test": 2}}
        plan = smoke(
            exhibits="answer", datasets={"own": {"path": boxes}}, grid=grid, generated=rooms
        )
        make(plan.report)
    return folder, plan


@pytest.fixture
def plan(finished, in_tmp, monkeypatch):
    monkeypatch.chdir(finished[0])
    return finished[1]


def test_a_cell_on_validation_also_predicts_the_test_split(plan):
    for cell in plan.report.metrics.shows:
        if cell.scored_on.name == "own":
            record = read_record(cell)
            assert record["ids"] == open_shapes(cell.scored_on).ids.tolist()
            assert all("/train/" in name for name in record["ids"])
            assert ["/test/" in name for name in record["test"]["ids"]] == [True] * 6


def test_a_mislabelled_file_is_the_worst_mistake_and_its_name_stays_text(plan):
    worst = rows(plan.results / "figures/answer_own.csv")[0]
    assert [*worst.values()][:3] == ["<b>tall/test/<img src=x> é.npy", "<b>tall", "$\\flat$"]
    page = plan.report.file.read_text()
    assert "&lt;img src=x&gt; é.npy" in page
    assert "<img src=x" not in page and "<b>" not in page
    outcome = Ranking(plan.report.exhibits[2].finals[0]).outcome()
    expected = confusion_matrix(outcome["labels"], outcome["predicted"])
    assert confusion_of(outcome).tolist() == expected.tolist()


def test_each_room_has_its_own_confusion_matrix(plan):
    cell = plan.report.metrics.shows[-1]
    rooms, outcome = Rooms.open(cell.scored_on.prepared.folder), read_record(cell)["test"]
    assert outcome["ids"] == rooms.names[rooms.splits == "test"].tolist()
    previews = dict(zip(outcome["worst"], outcome["glimpses"], strict=True))
    for place, (start, end) in enumerate(rooms.bounds[rooms.splits == "test"]):
        predicted = list(bytes.fromhex(previews[place]["predicted"]))
        expected = confusion_matrix(rooms.labels[start:end], predicted, labels=range(13))
        assert outcome["confusions"][place] == expected.tolist()


def test_each_target_has_a_winner_and_the_report_leads_with_them(plan):
    table = rows(plan.results / "tables/answer.csv")
    winners = [(row["target"], row["metric"]) for row in table if row["verdict"] == "winner"]
    assert winners == [("own", "accuracy"), ("s3dis", "miou")]
    page = plan.report.file.read_text()
    # Such small models may do no better than the largest class, and the heading then says so.
    order = re.findall(r"(?:The winner|No \w+ beats [^<]+) on (?:own|S3DIS)", page)[:2]
    assert [heading.split()[-1] for heading in order] == ["own", "S3DIS"]
    order += ['id="answer"', 'id="curves"']
    order += ['id="cells"', "its normals", "view 2", 'id="provenance"']
    assert sorted(order, key=page.index) == order
    samples = json.loads(plan.report.samples.target.read_text())["strips"]
    assert [(one["dataset"], one["strategy"]) for one in samples] == [
        ("own", None),
        ("s3dis", None),
        ("own", "point_contrast"),
    ]
