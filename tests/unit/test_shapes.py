import shutil

import numpy as np
import pytest

from pointtransfer.data.shapes import open_shapes, open_source
from pointtransfer.errors import UserError
from studies import make, one_cell, write_boxes

pytestmark = pytest.mark.usefixtures("in_tmp")


@pytest.fixture
def boxes(in_tmp):
    return write_boxes(in_tmp / "boxes", classes=("a", "b", "c"), train=10)


def opened(selection, how=open_shapes):
    make(selection.prepared)
    return how(selection)


@pytest.mark.parametrize(("split", "scored", "fitted"), [("test", 9, 30), ("validation", 3, 27)])
def test_no_scored_shape_is_trained_on(boxes, split, scored, fitted):
    cell = one_cell(source="own", target="own", datasets={"own": {"path": boxes}}, score_on=split)
    held_out = set(opened(cell.scored_on).ids)
    assert len(held_out) == scored
    for shapes in (opened(cell.fitted_on), opened(cell.encoder.source, open_source)):
        assert len(shapes) == fitted
        assert not held_out & set(shapes.ids)
        assert not any("test" in name for name in shapes.ids)


def test_subsets_share_one_prepared_copy_and_number_their_classes_anew(boxes):
    datasets = {
        "all": {"path": boxes},
        "early": {"subset_of": "all", "classes": ["b", "a"]},
        "late": {"subset_of": "all", "exclude": ["a"]},
    }
    cell = one_cell(source="early", target="late", datasets=datasets)
    assert cell.encoder.source.prepared == cell.scored_on.prepared
    shapes = opened(cell.scored_on)
    assert isinstance(shapes.dataset.points, np.memmap)
    assert (shapes.classes, shapes.labels.tolist()) == (("b", "c"), [0, 0, 0, 1, 1, 1])


def test_a_source_drops_a_test_shape_that_is_filed_under_another_class(boxes):
    shutil.copy(boxes / "c/test/c_test_0.npy", boxes / "a/train/twin.npy")
    datasets = {"own": {"path": boxes}, "source": {"path": boxes, "exclude": ["c"]}}
    source = one_cell(source="source", target="own", datasets=datasets).encoder.source
    assert any("twin" in name for name in opened(source).ids)
    assert not any("twin" in name for name in open_source(source).ids)


def test_a_source_that_holds_another_datasets_test_shape_gives_no_score(boxes, in_tmp):
    other = write_boxes(in_tmp / "other", train=2, test=1)
    shutil.rmtree(other / "tall/train")
    shutil.copytree(boxes / "c/test", other / "tall/train")
    datasets = {"own": {"path": boxes}, "other": {"path": other}}
    cell = one_cell(source="other", target="own", datasets=datasets)
    with pytest.raises(UserError, match=r"'other' holds 3 of the shapes .*c_test_0"):
        make(cell)
    assert not cell.target.exists()


def test_damaged_normals_are_named():
    plan = one_cell("supervised+normals").encoder.pretraining
    file = make(plan.normals).target
    file.write_bytes(file.read_bytes()[:200])
    with pytest.raises(UserError, match=f"{file} is damaged"):
        open_source(plan.source, plan.normals)
