"""Part segmentation: its metric, and a label for each point through preparation."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pointtransfer.cli import main as cli
from pointtransfer.core.errors import UserError
from pointtransfer.data.batches import IGNORED
from pointtransfer.data.layouts.synsets import part_numbers
from pointtransfer.data.parts import NO_PART
from pointtransfer.data.prepare import prepare
from pointtransfer.data.prepared import Prepared
from pointtransfer.data.sampling import sample_with_vertices
from pointtransfer.io.geometry import Shape
from pointtransfer.runner.launch import plan_of
from pointtransfer.tasks.parts.categories import Categories
from pointtransfer.tasks.parts.outcomes import mean_ious, shape_iou
from pointtransfer.tasks.parts.samples import of_ious
from studies import one_cell

pytestmark = pytest.mark.usefixtures("in_tmp")
TABLE = "04379243"


def plain_iou(scores, truth, parts):
    labelled = [point for point, part in enumerate(truth) if part != IGNORED]
    predicted = {point: max(parts, key=lambda part: scores[point][part]) for point in labelled}
    ious = []
    for part in parts:
        true = {point for point in labelled if truth[point] == part}
        taken = {point for point in labelled if predicted[point] == part}
        ious.append(len(true & taken) / len(true | taken) if true | taken else 1)
    return sum(ious) / len(ious)


@given(st.integers(0, 999), st.lists(st.integers(1, 6), min_size=1, max_size=4), st.integers(1, 9))
def test_both_mious_are_the_plain_ones(seed, counts, points):
    rng = np.random.default_rng(seed)
    categories = Categories({str(n): list("abcdef"[:count]) for n, count in enumerate(counts)})
    labels, ious, plain = rng.integers(len(counts), size=7), [], {}
    for label in labels:
        parts = range(sum(counts[:label]), sum(counts[: label + 1]))
        scores, truth = rng.random((points, sum(counts))), rng.choice([*parts, IGNORED], points)
        ious.append(shape_iou(scores, truth, categories.outputs_of(label)))
        plain.setdefault(label, []).append(100 * plain_iou(scores, truth, parts))
    expected = {
        "instance_miou": sum(map(sum, plain.values())) / 7,
        "class_miou": sum(sum(own) / len(own) for own in plain.values()) / len(plain),
    }
    assert mean_ious(np.array(ious), labels) == pytest.approx(expected)
    record = {"ious": ious, "labels": labels}
    assert {name: of_ious([record], name).mean for name in expected} == pytest.approx(expected)


def test_an_absent_part_counts_as_one_and_another_categorys_is_never_predicted():
    scores = np.array([[9, 1, 0, 0], [9, 1, 0, 0], [9, 0, 1, 0]])
    assert shape_iou(scores, np.array([1, 2, 2]), slice(1, 4)) == pytest.approx((0.5 + 0.5 + 1) / 3)


def test_a_point_on_a_mesh_takes_the_nearest_corner_of_its_face():
    corners = np.eye(3)
    mesh = Shape(corners, np.array([[2, 0, 1]]))
    xyz, vertices = sample_with_vertices(mesh, 200, np.random.default_rng(0))
    assert (vertices == np.linalg.norm(xyz[:, None] - corners, axis=2).argmin(1)).all()


def stack(seed, count=40):
    """Two slabs, y up, and for each point whether it is in the upper one."""
    xyz = np.random.default_rng(seed).random((count, 3))
    is_upper = np.arange(count) % 2
    return xyz + np.outer(is_upper, [0, 5, 0]), is_upper


def save(path, rows, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, rows, **options)


def with_normals(seed, xyz, upper):
    save(f"raw/{TABLE}/m{seed}.txt", np.c_[xyz, -xyz, 47 + upper])
    Path("raw/synsetoffset2category.txt").touch()


def without_normals(seed, xyz, upper):
    save(f"raw/{TABLE}/points/m{seed}.pts", xyz)
    save(f"raw/{TABLE}/points_label/m{seed}.seg", 1 + upper, fmt="%d")
    Path("raw/synsetoffset2category.txt").touch()


def pointnets_pack(seed, xyz, upper):
    save("raw/all_object_categories.txt", [f"Table\t{TABLE}"], fmt="%s")
    with h5py.File(f"raw/ply_data_train{seed}.h5", "w") as file:
        file.update(data=[xyz], label=[[0]], pid=[47 + upper])


def named_in_a_column(seed, xyz, upper):
    rows = np.c_[xyz, np.where(upper, "top", "leg")]
    save(f"raw/desk/{seed}.csv", rows, fmt="%s", delimiter=",", header="x,y,z,label", comments="")


def loose_with_a_gap(seed, xyz, upper):
    save(f"raw/{seed}.xyz", np.r_[[[np.nan] * 3], xyz])
    save(f"raw/{seed}.labels", np.r_[10, np.where(upper, 10, 9)], fmt="%d")


def write(layout):
    for seed in range(4):
        layout(seed, *stack(seed, 40 - 5 * seed))


@pytest.mark.parametrize(
    ("layout", "names"),
    [
        *((one, {"table": ["47", "48", "49"]}) for one in (with_normals, without_normals)),
        (pointnets_pack, {"table": ["47", "48", "49"]}),
        (named_in_a_column, {"desk": ["leg", "top"]}),
        (loose_with_a_gap, {"shape": ["9", "10"]}),
    ],
)
def test_each_point_keeps_its_part_and_counts_once(layout, names):
    write(layout)
    prepare(Path("raw"), Path("out"), points=32, up="y", parts=True)
    prepared = Prepared.open("out")
    assert prepared.part_names == names
    is_labelled = prepared.parts != NO_PART
    assert is_labelled.sum(1).tolist() == [32, 32, 30, 25]
    assert (prepared.parts == (prepared.points[..., 2] > 0))[is_labelled].all()


@pytest.mark.parametrize(
    ("labels", "cause"),
    [([0] * 39, "40 points, but 39 labels"), ([4] * 40, "are 1, 2, 3, not 4"), ([-1] * 40, "none")],
)
def test_wrong_labels_are_refused_by_file(labels, cause):
    write(without_normals)
    save(f"raw/{TABLE}/points_label/m0.seg", labels, fmt="%d")
    with pytest.raises(UserError, match=f"m0.pts.*{cause}"):
        prepare(Path("raw"), Path("out"), points=32, parts=True)


def test_the_benchmark_has_fifty_parts():
    numbers = part_numbers()
    assert [part for own in numbers.values() for part in own] == list(map(str, range(50)))
    assert (len(numbers), list(numbers["motorbike"])[::5]) == (16, ["30", "35"])


def on_own(protocol="finetune", **settings):
    return one_cell("scratch", protocol, "own", datasets={"own": {"path": "raw", **settings}})


def test_labels_that_change_shapes_are_other_data():
    write(loose_with_a_gap)
    before = on_own(task="parts").key
    for one in ("0.xyz", "0.labels"):
        Path("raw", one).rename(Path("raw", f"new{one}"))
    assert on_own(task="parts").key == before
    for old, new in (("1", "spare"), ("2", "1"), ("spare", "2")):
        Path(f"raw/{old}.labels").rename(f"raw/{new}.labels")
    assert on_own(task="parts").key != before


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"task": "segmentation"}, "a task on scenes, and this dataset holds shapes"),
        ({"task": "parts", "protocol": "svm"}, "needs 'probe' or 'finetune'"),
        ({"task": "parts", "features": ["size"]}, "to be classified"),
    ],
)
def test_settings_that_do_not_fit_are_refused(settings, cause):
    write(with_normals)
    with pytest.raises(UserError, match=cause):
        on_own(**settings)


@pytest.mark.parametrize("task", [None, "parts"])
def test_init_says_that_there_are_parts(task, capsys):
    write(with_normals)
    save("raw/03001627/chair.txt", np.c_[stack(9)[0], [12] * 40])
    cli.main(["init", "study", "--data", "raw", *(["--task", task] if task else [])])
    assert ("run init with --task parts" in capsys.readouterr().out) == (not task)
    cells = plan_of([Path("study/config.yaml")], []).report.metrics.shows
    assert {cell.task.name for cell in cells} == {task or "classification"}


def test_real_clouds_have_their_own_categorys_parts(real_data):
    (root,) = real_data.glob("shapenet/shapenetcore_partanno*")
    prepare(root, Path("out"), points=3000, parts=True)
    prepared = Prepared.open("out")
    for name, label, parts in zip(prepared.ids, prepared.labels, prepared.parts, strict=True):
        names = np.array(prepared.part_names[prepared.classes[label]], int)
        in_file = np.loadtxt(root / f"{name}.txt")[:, 6]
        assert sorted(names[parts[parts != NO_PART]]) == sorted(in_file)
