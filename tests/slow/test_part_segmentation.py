"""Part segmentation on generated shapes, from training to `predict`."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pointtransfer.cli import main as cli
from pointtransfer.core.records import read_record
from pointtransfer.data.shapes import open_shapes
from pointtransfer.data.sources import open_source
from pointtransfer.exhibits.intervals import interval
from pointtransfer.registry.components import BACKBONES
from pointtransfer.studies.answer import answer_exhibits
from pointtransfer.studies.study import Study
from pointtransfer.tasks.parts.samples import of_ious
from studies import make, one_cell, smoke

pytestmark = pytest.mark.usefixtures("in_tmp")
GRID = {"backbones": "pointnet", "strategies": "scratch", "targets": "shapenet_seg"}


def predicted(model, *files):
    cli.main(["predict", str(model), *map(str, files), "--cores", "1", "--output", "parts.csv"])
    return pd.read_csv("parts.csv")


def test_a_network_learns_parts_and_labels_every_point_of_a_file():
    plan = smoke(scale="demo", grid=GRID | {"protocols": "probe,finetune"})
    probe, tuned = map(make, plan.report.metrics.shows)
    before, after = (of_ious([read_record(cell)], "instance_miou") for cell in (probe, tuned))
    assert after.mean > 70 and interval(after - before).low > 10

    folder, shapes = tuned.scored_on.prepared.origin.folder, open_shapes(tuned.scored_on)
    files = sorted(folder / f"{name}.txt" for name in shapes.ids[::5])
    rows, found = np.vstack(list(map(np.loadtxt, files))), predicted(tuned.model, *files)
    assert np.allclose(found[["x", "y", "z"]], rows[:, :3])
    assert set(found["category"]) == set(shapes.classes)
    assert (found["class"] == rows[:, 6]).mean() > 0.8
    file = files[0]  # an airplane
    Path("bag").mkdir()
    assert set(predicted(tuned.model, shutil.copy(file, "bag"))["class"]) <= {4, 5}
    with pytest.raises(SystemExit, match=r"no folder names it for: loose\.txt"):
        predicted(tuned.model, shutil.copy(file, "loose.txt"))
    Path("bag/empty.txt").touch()
    with pytest.raises(SystemExit, match=r"empty\.txt: the file is empty"):
        predicted(tuned.model, "bag")


def test_every_backbone_is_scored():
    plan = smoke(
        grid=GRID | {"backbones": list(BACKBONES), "protocols": "probe,finetune"},
        generated={"shapenet_seg": {"classes": 2, "train": 2, "test": 1}},
        parts={"epochs": 1},
    )
    cells = plan.report.metrics.shows
    assert [cell.encoder.family for cell in cells[::2]] == list(BACKBONES)
    assert all(0 <= read_record(make(cell))["metrics"]["class_miou"] <= 100 for cell in cells)


def test_the_answer_has_rivals_and_a_final_model():
    plan = smoke(grid=GRID | {"protocols": "probe"}, exhibits=["answer"], points=256)
    final = make(answer_exhibits(Study(plan.config))["answer"][0].finals[0])
    record = read_record(final)
    assert record["winner"] == final.rivals[1].key and "class mIoU" in record["summary"][1]
    assert record["fitted_shapes"] == 20
    with pytest.raises(SystemExit, match="labels the points of shapes"):
        cli.main(["export", str(plan.results), "--output", "model.onnx"])
    file = min(final.data.prepared.origin.folder.glob("0*/*.txt"))
    assert (predicted(plan.results, file)["class"] == np.loadtxt(file)[:, 6]).mean() > 0.8


def test_a_source_in_the_same_folder_leaves_out_the_scored_shapes():
    folder = make(one_cell("scratch", "probe", "shapenet_seg").fitted_on.prepared.origin).folder
    datasets = {"shapenet": {"path": folder}, "own": {"path": folder, "task": "parts"}}
    cell = make(one_cell("point_contrast", "probe", "own", datasets=datasets))
    seen = open_source(cell.encoder.pretraining).ids
    assert len(seen) == 20 and not set(seen) & set(read_record(cell)["ids"])
    assert read_record(cell)["pretrained_decoder"]
