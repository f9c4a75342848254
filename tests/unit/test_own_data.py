import re
import shutil
from collections import Counter
from pathlib import Path

import h5py
import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from cloud_writers import WRITERS, write_cloud
from pointtransfer.core.errors import UserError
from pointtransfer.core.records import read_record
from pointtransfer.data import copies
from pointtransfer.data.layouts import list_dataset, survey
from pointtransfer.data.prepared import Prepared
from pointtransfer.data.shapes import open_shapes
from pointtransfer.data.sources import open_source
from pointtransfer.runner.runs import RunLock
from studies import make, one_cell, smoke

pytestmark = pytest.mark.usefixtures("in_tmp")

MANUAL = (Path(__file__).parents[2] / "docs/data.md").read_text()


def cloud(seed):
    return np.random.default_rng(seed).random((70, 3)).round(3)


def put(*names, first=0):
    for seed, name in enumerate(names, first):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(name, cloud(seed))


def own_cell(strategy="supervised", **dataset):
    return one_cell(strategy, source="own", target="own", datasets={"own": dataset})


def sides(path="parts", **dataset):
    prepared = Prepared.open(make(own_cell(path=path, **dataset).scored_on.prepared).folder)
    return dict(zip(prepared.ids.tolist(), prepared.splits.tolist(), strict=True))


def listed(path, labels=None):
    shapes = list_dataset(Path(path), labels=labels)[1].sources
    return [(shape.path.name, shape.class_name, shape.split) for shape in shapes]


@pytest.fixture
def parts():
    put(*(f"parts/{name}/{number}.xyz" for name in ("bolt", "nut") for number in range(10)))
    return Path("parts")


def test_a_made_split_survives_changes_to_the_files(parts):
    first = sides()
    assert Counter(first.values()) == {"train": 14, "validation": 2, "test": 4}
    tested = [name for name in first if first[name] == "test"]
    (parts / tested[0]).rename(parts / "bolt/renamed.xyz")
    put(parts / tested[1], first=99)
    (parts / tested[2]).unlink()
    second = sides()
    assert second.pop("bolt/renamed.xyz") == "test"
    assert second.items() < first.items()

    put(*(f"parts/bolt/new{number}.xyz" for number in range(30)), first=100)
    shutil.rmtree("data")
    third = sides(parts.rename("moved"))
    assert second.items() < third.items()
    assert sum(third[name] == "test" for name in third if name.startswith("bolt")) == 8


def test_a_digest_outlives_recording_but_not_the_loss_of_an_earlier_split(parts):
    def digest():
        return own_cell(path=parts).digest

    for number in (50, 51):
        put(f"parts/nut/{number}.xyz", first=number)
        planned = digest()
        sides()
        assert digest() == planned
    Path("splits/own.csv").write_text("file;split\n")
    with pytest.raises(UserError, match=r"own\.csv is damaged"):
        digest()
    Path("splits/own.csv").unlink()
    assert digest() != planned


def test_a_study_that_finds_its_data_prepared_records_the_split_too(parts, in_tmp, monkeypatch):
    grid = {"source": "own", "targets": "own"}
    settings = {"data_dir": in_tmp / "data", "datasets": {"own": {"path": in_tmp / parts}}}
    make(smoke(grid=grid, **settings).own_data[0])
    Path("second").mkdir()
    monkeypatch.chdir("second")
    plan = smoke(grid=grid, **settings)
    assert plan.own_data[0].target.exists()
    RunLock(plan).record_splits()
    assert Path("splits/own.csv").read_text() == (in_tmp / "splits/own.csv").read_text()


def test_two_names_for_one_folder_share_its_split(parts):
    sides()
    put("parts/nut/50.xyz", first=50)
    datasets = {"nuts": {"path": parts, "classes": ["nut"]}, "own": {"path": parts}}
    cell = one_cell("dae", source="nuts", target="own", datasets=datasets)
    assert cell.encoder.source.prepared == cell.scored_on.prepared
    assert cell.scored_on.prepared.origin.splits.path.name == "own.csv"


def test_copies_in_any_format_stay_on_one_side(parts):
    for number, name in enumerate(list(WRITERS)[:10]):
        write_cloud(parts / f"bolt/{number}{name}", cloud(number)[::-1] * 2 + 5e6, np.zeros(70))
    found = sides()
    assert len({(name[:6], split) for name, split in found.items() if "bolt" in name}) == 10


@given(st.lists(st.integers(0, 5), min_size=1, max_size=12))
def test_originals_join_the_copies_and_nothing_else(seeds):
    rng = np.random.default_rng(0)
    shapes = [rng.permutation(cloud(s) * rng.uniform(1, 9) + 3).astype("f4") for s in seeds]
    prints = np.array([copies.fingerprint(shape.astype(float)) for shape in shapes])
    found = copies.originals(np.array([f"{i:02}" for i in range(len(seeds))]), prints)
    assert found.tolist() == [f"{seeds.index(seed):02}" for seed in seeds]


@pytest.mark.parametrize(("decimals", "side"), [(3, 2), (4, 0.5)])
def test_a_rounded_copy_is_found_and_a_dented_one_is_not(decimals, side):
    clouds = np.random.default_rng(0).random((20, 1024, 3)) * side
    dented = clouds.copy()
    dented[:, :20, 0] += 0.05 * side
    prints = np.array([*map(copies.fingerprint, (*clouds, *clouds.round(decimals), *dented))])
    found = copies.originals(np.arange(60), prints)
    assert found.tolist() == [*range(20), *range(20), *range(40, 60)]


def test_a_shape_in_both_splits_is_named_and_not_trained_on(caplog):
    put(*(f"parts/{s}/{c}/{n}.xyz" for s in ("train", "test") for c in "ab" for n in range(3)))
    write_cloud(Path("parts/train/a/twin binary.ply"), cloud(6)[::-1], np.zeros(70))
    cell = own_cell(path="parts")
    make(cell.scored_on.prepared)
    assert "train/a/twin binary.ply = test/a/0.xyz" in caplog.text
    used = open_shapes(cell.fitted_on), open_source(cell.encoder.pretraining)
    assert list(map(len, (*used, open_shapes(cell.scored_on)))) == [6, 6, 6]


def test_one_error_lists_the_damaged_files(parts):
    for name in ("a.las", "b.pcd", "c.h5"):
        (parts / "nut" / name).write_text("<html>")
    with pytest.raises(UserError, match=r"(?s)a\.las.*b\.pcd.*c\.h5"):
        sides()


def test_class_folders_take_any_names_and_skip_system_files():
    for name in ("e\u0301crou M6/test_1a.h5", "train/train_1a.h5", "$RECYCLE.BIN/a.xyz"):
        write_cloud(Path("parts", name), cloud(0), np.zeros(70))
    assert survey(Path("parts")).classes == ("train", "écrou M6")


@pytest.mark.parametrize(
    "text",
    [
        "file,label\nscans/a.xyz,nut\nscans/é b.XYZ,7\n",
        "scans/a.xyz,nut\nscans/é b.XYZ,7",
        "\ufeffP, 26\r\n\r\nClass;Notes;Path\r\nnut ;x, y;scans\\a.xyz\r\n7;;e\u0301 b.xyz\r\n;;",
        ",id,kind\n0,a,nut\n1,é b,7.0\n2,a,nut\n",
        '# made today\n"a.xyz"\t"nut"\n# gap\n"./scans/é b.XYZ"\t7\n',
    ],
)
def test_ways_to_write_a_label_table(text):
    put("parts/scans/a.xyz", "parts/scans/é b.XYZ", "parts/scans/unlisted.xyz")
    Path("parts/labels.csv").write_text(text)
    expected = [("a.xyz", "nut", "train"), ("é b.XYZ", "7", "train")]
    assert listed("parts/labels.csv") == listed("parts") == expected


def test_a_table_may_give_splits_and_several_labels():
    put("a.xyz", "b.xyz")
    Path("t.csv").write_text("file,kind,size,fold\na.xyz,bus,big,Test\nb.xyz,train,small,val\n")
    assert listed("t.csv", "Kind") == [("a.xyz", "bus", "test"), ("b.xyz", "train", "validation")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("gone.xyz,x\na.xyz,\nb.xyz,x\nb.xyz,y", "(?s)line 1.*gone.*line 2.*no label.*line 4"),
        ("file,label,split\na.xyz,x,dev", "line 2: the split 'dev'"),
        ("file,kind,size\na.xyz,x,y", "several columns .* kind, size"),
        ("a.xyz,Nut\nb.xyz,nut", "Nut and nut"),
        ("a.xyz\nb.xyz", "no column of labels"),
        ("c.xyz,x", "could be any of"),
        ("1,2,3", "names no point or mesh file"),
        ("", "names no point or mesh file"),
        ("a.xyz,é", "UTF-8"),
    ],
)
def test_what_is_wrong_with_a_table_is_named(text, cause):
    put("a.xyz", "b.xyz", "one/c.xyz", "two/c.xyz")
    Path("t.csv").write_text(text, "cp1252")
    with pytest.raises(UserError, match=cause):
        survey(Path("t.csv"))


def test_unlabelled_shapes_are_all_used_but_for_a_targets_test_shapes(parts, caplog):
    put(*(f"loose/{number}.xyz" for number in range(25)))
    assert survey(Path("loose")).holds == "unlabelled shapes"
    datasets = {"loose": {"path": "loose"}, "parts": {"path": parts}}
    cell = make(one_cell("dae", source="loose", target="parts", datasets=datasets))
    assert read_record(cell.encoder)["shapes"] == 21
    assert "Leaving out 4 shapes of 'loose'" in caplog.text
    for strategy, target in (("supervised+normals", "parts"), ("dae", "loose")):
        with pytest.raises(UserError, match=r"datasets\.loose: its shapes have no labels"):
            one_cell(strategy, source="loose", target=target, datasets=datasets)
    assert survey(parts, labels="none").holds == "unlabelled shapes"


def test_one_hdf5_file_is_a_dataset():
    with h5py.File("all.h5", "w") as file:
        file.update(data=list(map(cloud, range(20))), label=[3, 5] * 10)
    assert Counter(sides("all.h5").values())["test"] == 4
    cell = one_cell("dae", source="own", datasets={"own": {"path": "all.h5", "labels": "none"}})
    make(cell.encoder.source.prepared)
    assert len(open_shapes(cell.encoder.source)) == 20


@pytest.fixture
def reader():
    """The manual's own, with the files that it describes."""
    Path("archive").mkdir()
    for seed in range(12):
        np.savez(f"archive/{('bolt', 'nut')[seed % 2]}-{seed}.npz", xyz=cloud(seed))
    (code,) = (code for code in snippets("python") if "def list_shapes" in code)
    Path("my_reader.py").write_text(code)
    return Path("my_reader.py")


def test_editing_a_reader_prepares_only_its_dataset_again(reader, parts):
    def digests():
        datasets = {"own": {"path": "archive", "reader": reader}, "parts": {"path": parts}}
        cell = one_cell(source="parts", target="own", datasets=datasets)
        return cell.encoder.source.prepared.digest, cell.scored_on.prepared.digest

    first, before = sides("archive", reader=reader), digests()
    reader.write_text(reader.read_text() + "# a comment\n")
    assert digests() == before
    reader.write_text(reader.read_text().replace('["xyz"]', '["xyz"] ** 2, [[0, 1, 2, 3]]'))
    assert [a == b for a, b in zip(digests(), before, strict=True)] == [True, False]
    assert sides("archive", reader=reader) == first


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("x = (", "reader: .*line 1"),
        ("x = 1", "no function list_shapes"),
        ("def list_shapes(f):\n    1 / 0", "line 2: list_shapes: ZeroDivisionError"),
        ("list_shapes = lambda f: [('a', 1), ('a', 2)]", "more than once: a"),
        ("list_shapes = lambda f: [('a', 0), 'b']", "but not: b"),
        ("list_shapes = lambda f: [('a', 1, 'dev')]", "'dev'"),
        ("list_shapes = lambda f: []", "holds no shapes"),
        ("list_shapes = lambda f: ['a', 'b']", "have no labels"),
        ("list_shapes = lambda f: [('a.ply', 0), ('b.ply', 1)]", r"(?s)a\.ply.*b\.ply"),
        (
            "list_shapes = lambda f: [('a', 0), ('b', 1)]\nread_shape = lambda f, n: {'a': 1}[n]",
            "(?s)a: .*its shape is.*b: .*line 2: read_shape: KeyError",
        ),
    ],
)
def test_a_readers_faults_are_named(reader, code, cause):
    reader.write_text(code)
    with pytest.raises(UserError, match=cause):
        sides("archive", reader=reader)


def snippets(language):
    return re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)


def test_the_manuals_snippets_run(reader, parts):
    put(*(f"unlabelled/{number}.xyz" for number in range(8)), first=50)
    (table,) = snippets("csv")
    put(*(f"survey/{row.split(',')[0]}" for row in table.splitlines()[1:]), first=60)
    Path("survey/labels.csv").write_text(table)
    for code in snippets("python"):
        exec(code, {})
    assert len(snippets("yaml")) == 3
    for text in snippets("yaml"):
        config = yaml.safe_load(text)
        config["grid"] |= {"backbones": "pointnet", "protocols": "svm"}
        cell = make(smoke(**config).report.metrics.shows[-1])
        assert read_record(cell)["scored_shapes"] >= 2
