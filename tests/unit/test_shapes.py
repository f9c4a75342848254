import shutil
from dataclasses import replace

import numpy as np
import pytest

from pointtransfer.core.errors import UserError
from pointtransfer.data.shapes import open_shapes
from pointtransfer.data.sources import open_source, refuse_overlap, with_normals
from studies import make, one_cell, write_boxes

pytestmark = pytest.mark.usefixtures("in_tmp")


@pytest.fixture
def boxes(in_tmp):
    return write_boxes(in_tmp / "boxes", classes=("a", "b", "c"), train=10)


def opened(selection):
    make(selection.prepared)
    return open_shapes(selection)


def source_of(cell):
    for prepared in cell.encoder.pretraining.prepared:
        make(prepared)
    return open_source(cell.encoder.pretraining)


@pytest.mark.parametrize(("split", "scored", "fitted"), [("test", 9, 30), ("validation", 3, 27)])
def test_no_scored_shape_is_trained_on(boxes, split, scored, fitted):
    cell = one_cell(source="own", target="own", datasets={"own": {"path": boxes}}, score_on=split)
    held_out = set(opened(cell.scored_on).ids)
    assert len(held_out) == scored
    for shapes in (opened(cell.fitted_on), source_of(cell)):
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
    cell = one_cell(source="source", target="own", datasets=datasets)
    for shapes in (source_of(cell), opened(cell.fitted_on)):
        assert "a/train/twin.npy" in set(shapes.dataset.ids) - set(shapes.ids)


def test_a_subset_keeps_out_what_its_parent_does(boxes):
    datasets = {
        "two": {"path": boxes, "exclude": ["c"]},
        "one": {"subset_of": "two", "exclude": ["a"]},
    }
    cell = one_cell("point_contrast", source="one", datasets=datasets)
    assert source_of(cell).classes == ("b",)


def test_a_source_drops_another_datasets_test_shapes_by_content_and_by_name(boxes, in_tmp):
    other = shutil.copytree(boxes, in_tmp / "other")
    for file in other.rglob("*.npy"):
        np.save(file, np.load(file) ** 3)
    np.save(other / "a/train/twin.npy", 2 * np.load(boxes / "c/test/c_test_0.npy")[::-1] + 1)
    (boxes / "a/test/a_test_0.npy").rename(boxes / "a/test/night_stand_0042.npy")
    (other / "a/train/a_train_0.npy").rename(other / "a/train/night_stand_0042.NPY")
    (boxes / "c/test/c_test_1.npy").rename(boxes / "c/test/scan_0001.npy")
    (other / "a/train/a_train_1.npy").rename(other / "a/train/scan_0001.npy")
    datasets = {"own": {"path": boxes}, "other": {"path": other}}
    cell = one_cell(source="other", target="own", datasets=datasets)
    dropped = set(opened(cell.encoder.source).ids) - set(source_of(cell).ids)
    assert dropped == {"a/train/twin.npy", "a/train/night_stand_0042.NPY"}

    unguarded = replace(cell.encoder.pretraining, avoids=())
    with pytest.raises(UserError, match=r"'other' holds 1 of the shapes .*c_test_0"):
        refuse_overlap(unguarded, opened(cell.scored_on))


@pytest.mark.parametrize("split", ["test", "validation"])
@pytest.mark.parametrize("pair", [("shapenet", "shapenet"), ("modelnet40", "modelnet10")])
def test_built_in_datasets_that_overlap_do_not_leak(pair, split):
    cell = one_cell(source=pair[0], target=pair[1], score_on=split)
    assert not set(source_of(cell).checksums) & set(opened(cell.scored_on).checksums)


def test_two_real_samplings_of_modelnet_do_not_leak(real_data):
    datasets = {
        "modelnet40": {"path": real_data / "modelnet40"},
        "modelnet10": {"path": real_data / "modelnet10_off"},
    }
    cell = one_cell(
        source="modelnet40", target="modelnet10", datasets=datasets, score_on="validation"
    )
    scored = {name.split("/")[-1].removesuffix(".off") for name in opened(cell.scored_on).ids}
    assert scored & set(opened(cell.encoder.source).ids)
    assert not scored & set(source_of(cell).ids)


def test_damaged_normals_are_named():
    plan = one_cell("supervised+normals").encoder.pretraining
    file = make(plan.normals).target
    file.write_bytes(file.read_bytes()[:200])
    with pytest.raises(UserError, match=f"{file} is damaged"):
        with_normals(open_source(plan), plan.normals)
