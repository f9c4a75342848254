"""The answer by cross-validation, from a table of scans to classes for new files."""

from contextlib import chdir
from dataclasses import replace

import numpy as np
import pytest

import pointtransfer as pt
from exported import assert_as_predicted
from pointtransfer.core.records import read_record
from pointtransfer.core.resources import Resources
from pointtransfer.exhibits.ranking import Ranking
from pointtransfer.tasks.classification.validation import refit
from studies import make, smoke

GRID = {"source": "own", "targets": "own", "backbones": "pointnet", "strategies": "scratch"}
COLUMNS = ["x", "y", "z", "intensity"]
SIZES = {"large": 3, "small": 1}


def write_scan(path, size, rng):
    """Classes differ in size alone, and intensity is noise."""
    np.save(path, np.c_[size * rng.uniform(-1, 1, (64, 3)), rng.random(64)])
    return path


def plan_for(table, protocols="hybrid, svm, probe, finetune", **settings):
    own = {"path": table, "group": "object", "columns": COLUMNS, "features": "size, intensity"}
    settings = {"answer": {"folds": 3}, "grid": GRID | {"protocols": protocols}} | settings
    return smoke(exhibits="answer", datasets={"own": own}, **settings)


def final_of(plan):
    return plan.report.exhibits[0].finals[0]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """Thirty objects, each scanned twice. One table leaves the test split to the run."""
    folder, rng = tmp_path_factory.mktemp("folds"), np.random.default_rng(0)
    (folder / "scans").mkdir()
    drawn, given = ["file,label,object"], ["file,label,object,split"]
    for number in range(60):
        name = list(SIZES)[number // 2 % 2]
        write_scan(folder / f"scans/{number}.npy", SIZES[name], rng)
        drawn.append(f"{number}.npy,{name},{number // 2}")
        given.append(f"{drawn[-1]},{'test' if number < 12 else 'train'}")
    for name, lines in (("drawn", drawn), ("given", given)):
        (folder / f"scans/{name}.csv").write_text("\n".join(lines))
    with chdir(folder):
        make((plan := plan_for(folder / "scans/drawn.csv")).report)
    return folder, plan


@pytest.fixture
def plan(finished, in_tmp, monkeypatch):
    monkeypatch.chdir(finished[0])
    return finished[1]


def test_all_candidates_share_folds_that_keep_an_object_together(plan):
    ranking = Ranking(final_of(plan))
    first, *others = (one.outcomes["validation"][0] for one in ranking.candidates)
    assert all((one["ids"], one["folds"]) == (first["ids"], first["folds"]) for one in others)
    objects = [int(name.removesuffix(".npy")) // 2 for name in first["ids"]]
    assert len(set(zip(objects, first["folds"], strict=True))) == len(set(objects)) == 24
    assert not set(first["ids"]) & set(first["test"]["ids"])


def test_validation_finds_the_feature_that_helps_and_stops_networks_that_lack_it(plan):
    ranking = Ranking(final := final_of(plan))
    assert ranking.winner.group.features == ["size"] and ranking.winner.validation.mean == 100
    assert {group.first.protocol for group in ranking.stopped} == {"probe", "finetune"}
    words = (plan.results / "tables/answer.md").read_text()
    assert "expect 100.0% accuracy" in words and "measured on 60 shapes" in words
    assert "stopped after" in words and "| small | 30 | 100.0 | 100.0 | 100.0 |" in words
    assert read_record(final)["fitted_shapes"] == 60


def test_a_test_split_of_the_users_is_never_fitted_on(plan, finished):
    given = plan_for(finished[0] / "scans/given.csv", "hybrid", name="given")
    record = read_record(make(final_of(given)))
    assert (record["fitted_shapes"], record["fitted_splits"]) == (48, ["train", "validation"])
    assert "its score on the 12 test shapes" in record["summary"][1]
    sealed = plan_for(finished[0] / "scans/drawn.csv", "hybrid", score_on="validation")
    sealed = replace(final_of(sealed), results=given.results.with_name("sealed"))
    assert read_record(make(sealed))["fitted_shapes"] == 48


def test_every_model_gives_the_classes_that_its_cell_recorded(plan, finished):
    for one in Ranking(final_of(plan)).candidates:
        record = one.outcomes["validation"][0]
        files = [finished[0] / "scans" / name for name in record["test"]["ids"]]
        found = pt.predict(one.best_cell.model, files, columns=COLUMNS, votes=1)
        assert found.classes == [record["classes"][n] for n in record["test"]["predicted"]]


@pytest.mark.parametrize("protocol", ["hybrid", "forest", "largest_class", "svm", "finetune"])
def test_an_exported_model_answers_as_predict_does(protocol, plan, tmp_path):
    ranking = Ranking(final_of(plan))
    cells = [one.best_cell for one in ranking.candidates]
    if model := next((cell.model for cell in cells if cell.protocol == protocol), None):
        model = plan.results if protocol == ranking.winner.best_cell.protocol else model
    else:
        cell = next(one.first for one in ranking.stopped if one.first.protocol == protocol)
        refit(cell, model := tmp_path / "m.safetensors", True, Resources(1, "cpu"))
    files = [f"scans/{number}.npy" for number in range(7)]
    assert_as_predicted(model, files, tmp_path, {"intensity": 3}, columns=COLUMNS)


def test_a_network_that_trains_can_be_fitted_again(plan, tmp_path):
    for group in Ranking(final_of(plan)).stopped:
        fitted = refit(group.first, model := tmp_path / "m.safetensors", True, Resources(1, "cpu"))
        assert fitted["fitted_shapes"] == 60
        assert pt.predict(model, "scans/0.npy").classes[0] in SIZES


def test_the_runs_folder_classifies_new_files_in_their_own_unit(plan, tmp_path):
    rng = np.random.default_rng(1)
    for unit in (1, 1000):
        files = [write_scan(tmp_path / f"{k}.npy", unit * size, rng) for k, size in SIZES.items()]
        assert pt.predict(plan.results, files, scale=1 / unit).classes == list(SIZES)
    with pytest.raises(pt.UserError, match=r"(?s)another unit. Give --scale.*large\.npy"):
        pt.predict(plan.results, files)
    assert len(pt.embed(plan.results, files).features) == 2  # whose encoder reads no size


def test_a_file_without_a_models_feature_is_refused(plan):
    rival = next(one for one in final_of(plan).rivals if one.measures == ("intensity",))
    with pytest.raises(pt.UserError, match=r"0\.npy: it has no intensity.*--columns"):
        pt.predict(rival.model, "scans/0.npy")
    with pytest.raises(pt.UserError, match="without a network"):
        pt.embed(rival.model, "scans/0.npy")


def test_folds_are_refused_where_pretraining_learns_their_labels(plan, finished):
    grid = GRID | {"strategies": "supervised", "protocols": "svm"}
    with pytest.raises(pt.UserError, match=r"answer\.folds: 'supervised' would learn the labels"):
        plan_for(finished[0] / "scans/drawn.csv", grid=grid)
