"""From `init` on one tile to a labelled copy of another."""

from pathlib import Path

import laspy
import numpy as np
import pytest

from pointtransfer.cli import main as cli
from pointtransfer.core.errors import UserError
from pointtransfer.core.records import read_record
from pointtransfer.core.resources import Resources
from pointtransfer.data.prepared import Prepared
from pointtransfer.runner.launch import plan_of
from pointtransfer.studies.answer import answer_exhibits
from pointtransfer.studies.study import Study
from pointtransfer.tasks.segmentation import classical
from pointtransfer.tasks.segmentation.refit import refit
from studies import make

pytestmark = pytest.mark.usefixtures("in_tmp")


def put_tile(path, seed):
    """Flat ground, of which only the intensity tells road from grass. A few points lack a label."""
    rng, las = np.random.default_rng(seed), laspy.create(point_format=1)
    las.xyz = rng.random((4000, 3)) * [90, 60, 0.1]
    is_road = np.asarray(las.x) % 10 < 3
    las.intensity = rng.integers(50, size=4000) + 100 * is_road
    las.classification = np.r_[[0] * 40, np.where(is_road, 11, 2)[40:]]
    Path(path).parent.mkdir(exist_ok=True)
    las.write(path)
    return np.where(is_road, 11, 2)


def final_of(*options, settings=()):
    cli.main(["init", "study", "--data", "site", *options])
    plan = plan_of([Path("study/config.yaml")], list(settings))
    return answer_exhibits(Study(plan.config))["answer"][0].finals[0]


def test_the_forest_learns_one_tile_and_labels_another(monkeypatch, capsys):
    monkeypatch.setattr(classical, "TREES", 10)
    monkeypatch.setattr(classical, "TRIAL_TREES", 3)
    put_tile("site/a.las", 0)
    Path("site/classes.txt").write_text("0 never classified\n2 grass\n11 road\n")
    final = final_of()
    said = capsys.readouterr().out
    assert "never classified counts as unlabelled" in said and "by area, into 16" in said
    largest, forest = (read_record(make(rival)) for rival in final.rivals)
    assert largest["metrics"]["miou"] < 50 and forest["test"]["metrics"]["miou"] > 95
    assert refit(final.rivals[1], final.model, True, Resources())["fitted_shapes"] == 16

    truth = put_tile("new/b.las", 1)
    predict = ["predict", "results/own", "--cores", "1"]
    cli.main([*predict, "new/b.las", "--output", "b.las"])
    assert (laspy.read("b.las").classification == truth).mean() > 0.97
    np.save("bare.npy", laspy.read("b.las").xyz)
    for factor in (0, 256):
        other = laspy.read("b.las")
        other.intensity *= factor
        other.write(f"times{factor}.las")
    before = Path("b.las").read_bytes()
    for words, cause in [
        (["b.las", "-o", "b.las"], "cannot be the output"),
        (["new", "-o", "b.las"], "a copy of one file"),
        (["bare.npy", "-o", "b.las"], "cannot keep its header"),
        (["bare.npy"], "reads each point's intensity"),
        (["times0.las"], "intensity, and it has only zeros"),
        (["times256.las"], "probably on another scale"),
    ]:
        with pytest.raises(SystemExit, match=cause):
            cli.main([*predict, *words])
    assert Path("b.las").read_bytes() == before and not list(Path().glob(".b.las*"))


def test_a_network_is_fitted_again_on_every_area():
    put_tile("site/a.las", 0)
    final = final_of(settings=["segment.epochs=1", "segment.voxel=0.2"])
    (cell,) = final.transfers
    assert cell.augment and cell.balance and cell.fitted_on.prepared.origin.scenes.exclude == ("0",)
    make(cell.encoder), make(cell.fitted_on.prepared)
    assert refit(cell, final.model, False, Resources())["fitted_shapes"] == 13
    put_tile("new/b.las", 1)
    cli.main(["predict", "results/own", "new/b.las", "--cores", "1", "-o", "b.las"])
    assert set(laspy.read("b.las").classification) <= {2, 11}


def test_scenes_are_a_source_unless_they_are_the_targets():
    put_tile("site/a.las", 0)
    put_tile("others/b.las", 1)
    source = final_of("--source", "others").transfers[-1].encoder.pretraining.source.prepared
    shapes = Prepared.open(make(source).folder)
    assert len(shapes.points) == source.origin.areas > 1
    with pytest.raises(UserError, match="share a folder with 'own'"):
        plan_of([Path("study/config.yaml")], ["datasets.other.path=site"])
