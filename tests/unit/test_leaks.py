"""Near copies and groups stay on one side of a split, and out of a source."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from pointtransfer.cells.data import SceneSettings
from pointtransfer.cli.init import init
from pointtransfer.core.errors import UserError
from pointtransfer.data import near_copies, prepare
from pointtransfer.data.copies import components
from pointtransfer.data.families import families_of
from pointtransfer.data.prepared import Prepared
from pointtransfer.data.rooms.prepared import Scenes
from pointtransfer.data.rooms.scenes import prepare_scenes
from pointtransfer.data.sampling import sample
from pointtransfer.data.shapes import open_shapes
from pointtransfer.data.sources import open_source
from pointtransfer.data.splits import assign_splits
from pointtransfer.io.geometry import Shape
from studies import make, one_cell, smoke

pytestmark = pytest.mark.usefixtures("in_tmp")


def cloud(seed, points=256):
    return np.random.default_rng(seed).normal(size=(points, 3))


def mesh(seed):
    return Shape(cloud(seed, 12), np.arange(12).reshape(4, 3))


def put(name, xyz):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    np.save(name, xyz)


def families(shapes, labels=None):
    shapes = [one if isinstance(one, Shape) else Shape(one) for one in shapes]
    sketches = np.array([near_copies.sketch(one, seed) for seed, one in enumerate(shapes)])
    return families_of(np.arange(len(shapes)), sketches, labels or [0] * len(shapes)).tolist()


def own_cell(path="parts", **dataset):
    datasets = {"own": {"path": path, **dataset}}
    return one_cell("supervised", source="own", target="own", datasets=datasets)


def prepared(path="parts", **dataset):
    return Prepared.open(make(own_cell(path, **dataset).scored_on.prepared).folder)


def objects(ids):
    """Files are called <object>-<copy>.npy."""
    return [Path(name).stem.split("-")[0] for name in ids]


def sides(dataset):
    found = defaultdict(set)
    for name, split in zip(objects(dataset.ids), dataset.splits, strict=True):
        found[name].add(split)
    return found


def put_five_times(count):
    for seed in range(count):
        for missing in range(5):
            put(f"parts/{'ab'[seed % 2]}/{seed}-{missing}.npy", cloud(seed)[missing:])


def test_a_sketch_is_the_hashed_density_of_the_points():
    xyz = cloud(0, 50)
    centred = xyz - xyz.mean(0)
    sums = np.zeros(2 * near_copies.BUCKETS)
    buckets = near_copies._BUCKET_OF.reshape(65, 65, 65)
    for point in centred / np.sqrt(np.square(centred).sum(1).mean()) / near_copies.CELL + 0.5:
        for corner in np.floor(point).astype(int) + list(np.ndindex(2, 2, 2)):
            sums[buckets[*corner % 64]] += np.prod(1 - abs(point - corner)) / 50
    found = near_copies.sketch(Shape(xyz[::-1] * 1000 + 5e6))
    np.testing.assert_allclose(
        found[2 : 2 + near_copies.BUCKETS], np.subtract(*np.split(sums, 2)), atol=1e-7
    )


@given(st.lists(st.tuples(st.integers(0, 19), st.integers(0, 19)), min_size=1, max_size=25))
def test_components_are_scipys(links):
    pairs = np.array(links).T
    _, theirs = connected_components(coo_array((np.ones(len(links)), pairs), (20, 20)), False)
    assert components(20, pairs).tolist() == [theirs.tolist().index(one) for one in theirs]


@pytest.mark.parametrize(
    "change",
    [
        lambda xyz: xyz[4:],
        lambda xyz: xyz[::3].astype(np.float32),
        lambda xyz: xyz[:180] * 1000 + 7,
        lambda xyz: xyz + 0.02 * cloud(999),
        lambda xyz: xyz.round(1),
        lambda xyz: xyz @ [[1, 0.02, 0], [-0.02, 1, 0], [0, 0, 1]],
    ],
)
def test_copies_are_found_among_clouds_of_one_distribution(change):
    clouds = [cloud(seed) for seed in range(40)]
    assert families([*clouds, *map(change, clouds[:10])]) == [*range(40), *range(10)]


def test_most_samplings_of_a_mesh_are_copies_of_it():
    meshes, rng = [mesh(seed) for seed in range(20)], np.random.default_rng(0)
    clouds = [sample(one, 1024, rng) for one in meshes[:10] * 2]
    found = families([*meshes, *clouds])
    assert all(family in (row, row % 10) for row, family in enumerate(found))
    assert found[:20] == [*range(20)]
    assert sum(family < 10 for family in found[20:]) >= 18  # a statistical test misses a few


def test_shapes_on_one_lattice_are_not_parts_of_each_other():
    lattice = np.array(list(np.ndindex(8, 8, 8)), float)
    clouds = [np.random.default_rng(seed).permutation(lattice)[:400] for seed in range(60)]
    assert families(clouds, [0, 1, 2] * 20) == [*range(60)]


def test_a_surface_that_a_whole_class_shares_is_no_copy():
    spheres = (
        xyz / np.linalg.norm(xyz, axis=1)[:, None] for xyz in map(cloud, range(10), [2048] * 10)
    )
    clouds = [xyz * [1, 1, 1 + 5 * (row % 2)] for row, xyz in enumerate(spheres)]
    assert families([*clouds, clouds[0][2:]], [0, 1] * 5 + [0]) == [*range(10), 0]


def test_copies_are_found_without_comparing_every_pair():
    clouds = [cloud(seed, 128) for seed in range(4 * near_copies.LEAF)]
    found = families([*clouds, *(xyz[1:] for xyz in clouds[:100])])
    assert found == [*range(len(clouds)), *range(100)]


def test_more_copies_than_neighbours():
    clouds = [
        cloud(seed, 1024)[missing % 8 : 1024 - missing // 8]
        for seed in (0, 1)
        for missing in range(50)
    ]
    assert families(clouds) == [0] * 50 + [50] * 50


def test_clouds_saved_five_times_stay_on_one_side_and_count_once():
    put_five_times(100)
    dataset = prepared()
    assert sorted(map(sorted, sides(dataset).values())) == (
        [["test"]] * 20 + [["train"]] * 72 + [["validation"]] * 8
    )
    assert len(set(dataset.originals)) == 100


def test_a_recorded_split_stays_and_its_training_copies_are_left_out(monkeypatch):
    put_five_times(40)
    with monkeypatch.context() as patch:  # as a release that saw only exact copies recorded it
        patch.setattr(prepare, "families_of", lambda originals, *_: originals)
        first = prepared()
    assert max(map(len, sides(first).values())) > 1
    Path("data").rename("former")
    assert prepared().splits.tolist() == first.splits.tolist()
    cell = own_cell()
    fitted, scored = (set(objects(open_shapes(s).ids)) for s in (cell.fitted_on, cell.scored_on))
    assert len(fitted) + len(scored) == 40
    assert not fitted & scored


@pytest.mark.parametrize(("name", "fitted"), [("scan", 7), ("chair", 8)])
def test_only_a_benchmark_keeps_look_alikes_across_its_split(name, fitted):
    for seed in range(8):
        put(f"parts/{'ab'[seed % 2]}/train/{name}_{seed:04}.npy", cloud(seed))
    put(f"parts/a/test/{name}_0008.npy", cloud(0)[3:])
    prepared()
    assert len(open_shapes(own_cell().fitted_on)) == fitted


def test_a_source_leaves_out_near_copies_of_scored_shapes():
    for seed in range(20):
        put(f"parts/{'ab'[seed % 2]}/{seed}-0.npy", cloud(seed))
        put(f"loose/{seed}-1.npy", cloud(seed)[30:] + 0.01 * cloud(99)[30:])
    datasets = {"own": {"path": "parts"}, "loose": {"path": "loose"}}
    cell = one_cell("point_contrast", source="loose", target="own", datasets=datasets)
    for data in cell.encoder.pretraining.prepared:
        make(data)
    scored = set(objects(open_shapes(cell.scored_on).ids))
    assert len(scored) == 4
    assert (
        set(objects(open_source(cell.encoder.pretraining).ids)) == {*map(str, range(20))} - scored
    )


def put_table(split=lambda room, copy: ""):
    """Each of 20 rooms has three unlike scans, of two classes."""
    rows = ["file,kind,Room ID,split"]
    for room, copy in np.ndindex(20, 3):
        put(f"scans/{room}-{copy}.npy", cloud(3 * room + copy, 64))
        group = f"{room}{'.0' * (copy % 2)}"  # as pandas may write a number
        rows.append(f"scans/{room}-{copy}.npy,{'ab'[copy % 2]},{group},{split(room, copy)}")
    Path("labels.csv").write_text("\n".join(rows))


def test_a_group_stays_on_one_side_and_counts_once():
    put_table()
    dataset = prepared("labels.csv", group="room_id")
    assert sorted(map(sorted, sides(dataset).values())) == (
        [["test"]] * 4 + [["train"]] * 14 + [["validation"]] * 2
    )
    assert len(set(zip(objects(dataset.ids), dataset.originals, strict=True))) == 20
    assert len(set(dataset.originals)) == 20


def test_class_folders_take_groups_from_a_table_beside_them():
    names = [f"{'ab'[n % 2]}/{n // 4}-{n % 4}.npy" for n in range(40)]
    for seed, name in enumerate(names):
        put(f"parts/{name}", cloud(seed, 64))
    rows = ["file,room", *map(",".join, zip(names, objects(names), strict=True))]
    Path("parts/groups.csv").write_text("\n".join(rows))
    assert list(map(len, sides(prepared(group="room")).values())) == [1] * 10
    Path("parts/groups.csv").write_text("\n".join(rows[:-1]))
    with pytest.raises(UserError, match=r"gives no group for: b/9-3\.npy"):
        prepared(group="room")


def test_a_group_across_a_given_split_is_not_trained_on(caplog):
    put_table(lambda room, copy: "test" if room < 2 and copy < 2 else "train")
    prepared("labels.csv", group="Room ID")
    fitted = open_shapes(own_cell("labels.csv", group="Room ID").fitted_on)
    assert set(objects(fitted.ids)) == set(map(str, range(2, 20)))
    assert "scans/0-2.npy = scans/0-1.npy" in caplog.text


def test_a_source_leaves_out_the_whole_group_of_a_scored_shape():
    put_table(lambda room, copy: "test" if room == 0 and copy < 2 else "train")
    put("loose/0-2.npy", np.load("scans/0-2.npy"))
    put("loose/7-2.npy", np.load("scans/7-2.npy"))
    datasets = {"own": {"path": "labels.csv", "group": "room_id"}, "loose": {"path": "loose"}}
    cell = one_cell("point_contrast", source="loose", target="own", datasets=datasets)
    for data in cell.encoder.pretraining.prepared:
        make(data)
    assert open_source(cell.encoder.pretraining).ids.tolist() == ["7-2.npy"]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 15)), min_size=1, max_size=60))
def test_groups_are_never_cut_and_every_class_is_trained_on(shapes):
    labels, groups = [label for label, _ in shapes], [str(group) for _, group in shapes]
    checksums = list(map(str, range(len(shapes))))
    splits = assign_splits(labels, checksums, ["train"] * len(shapes), families=groups)
    assert len(set(zip(groups, splits, strict=True))) == len(set(groups))
    assert set(np.array(labels)[splits == "train"]) == set(labels)


def test_bad_groups_are_named():
    put_table()
    with pytest.raises(UserError, match="column 'place'"):
        own_cell("labels.csv", group="place")
    with pytest.raises(UserError, match="'group' names a column of a table"):
        own_cell("scans", group="room_id")
    Path("labels.csv").write_text(Path("labels.csv").read_text().replace(",a,3,", ",a,,"))
    with pytest.raises(UserError, match=r"line 11: 'scans/3-0\.npy' has no group"):
        own_cell("labels.csv", group="room_id")


def test_init_writes_the_group():
    put_table()
    init(Path("study"), Path("labels.csv"), None, None, None, group="Room ID")
    written = yaml.safe_load(Path("study/config.yaml").read_text())
    assert written["datasets"]["own"]["group"] == "Room ID"


def test_no_winner_is_chosen_on_unmarked_copies():
    settings = {"exhibits": ["answer"], "grid": {"targets": ["scanobjectnn"]}}
    assert smoke(**settings).cells  # the stand-in has no copies
    with pytest.raises(UserError, match="cannot choose on 'scanobjectnn'"):
        smoke(**settings, scale="paper")


def test_flat_tiles_on_one_raster_are_told_apart_by_their_labels():
    rng, raster = np.random.default_rng(0), np.mgrid[:40, :40].reshape(2, -1).T
    for tile in range(5):
        is_road = np.sin(raster @ rng.normal(0, 0.2, 2) + tile) > 0
        rows = np.c_[raster + 40 * tile, 0.1 * is_road + rng.normal(0, 0.02, 1600), is_road]
        put(f"site/{'test' if tile == 4 else 'train'}/{tile}.npy", rows)
    put("site/train/moved_copy.npy", rows[4:] + np.c_[rng.normal(5, 0.05, (1596, 3)), [0] * 1596])
    prepare_scenes(Path("site"), Path("out"), settings=SceneSettings(20, (), ()))
    assert sorted(objects(Scenes.open("out").scenes)) == [*"01234"]


def test_the_log_names_near_copies(caplog):
    for seed in range(6):
        put(f"parts/{'ab'[seed % 2]}/{seed}.npy", cloud(seed))
    put("parts/a/again.npy", cloud(0)[4:])
    prepare.prepare(Path("parts"), Path("out"), points=32)
    (message,) = (text for text in caplog.messages if "near copies" in text)
    assert "Taking 1 " in message and "a/again.npy" in message and "a/0.npy" in message


def test_init_does_not_take_a_link_to_a_missing_class_for_a_stray_file():
    put_five_times(2)
    Path("parts/c").symlink_to("unmounted")
    with pytest.raises(UserError, match="parts/c -> unmounted"):
        init(Path("study"), Path("parts"), None, None, None)
