"""What a change to a user's files does: before a run, during one, and to their names alone."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from pointtransfer.config.loading import load_config
from pointtransfer.core.errors import UserError
from pointtransfer.core.resources import Resources
from pointtransfer.data import engine
from pointtransfer.data.identity import RECORDS
from pointtransfer.data.job import run
from pointtransfer.data.layouts import list_dataset
from pointtransfer.data.links import refuse_dangling_links
from pointtransfer.data.prepared import Prepared
from pointtransfer.registry.catalogue import CATALOGUE, call
from pointtransfer.studies.datasets import resolve_datasets

pytestmark = pytest.mark.usefixtures("in_tmp")

ROOT = Path("own")
LISTS = "def list_shapes(f):\n    return [(p, p.parent.name) for p in f.glob('*/*.npy')]\n"
READS = "import numpy\ndef read_shape(f, name):\n    return numpy.load(name)\n"


def resolved(name="own", **dataset):
    config = load_config({"scale": "smoke", "datasets": {name: {"path": ROOT, **dataset}}})
    return resolve_datasets(config)[name]


def planned(name="own", **dataset):
    return resolved(name, **dataset).select(32).prepared


def stored(cell):
    """The key and all that is prepared, less the names."""
    run(cell, Resources())
    manifest = json.loads(cell.target.read_text())
    rows = {key: manifest.get(key) for key in ("classes", "labels", "splits", "block_sizes")}
    return cell.key, rows, {path.name: path.read_bytes() for path in cell.folder.glob("*.npy")}


def sides(cell):
    run(cell, Resources())
    found = Prepared.open(cell.folder)
    return dict(zip(found.ids.tolist(), found.splits.tolist(), strict=True))


def cloud(seed):
    return np.random.default_rng(seed).random((200, 3)) * 0.9


def put(path, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, cloud(seed))


def class_folders():
    for seed in range(18):
        put(ROOT / "abc"[seed % 3] / f"{seed:02}.npy", seed)
    return {}


def label_table():
    class_folders()
    rows = [f"{path.relative_to(ROOT)},{path.parent.name}" for path in ROOT.glob("*/*")]
    (ROOT / "labels.csv").write_text("\n".join(["file,label", *rows]))
    return {}


def loose_files():
    return class_folders() | {"labels": "none"}


def hdf5():
    ROOT.mkdir()
    for first, name in enumerate(["train_1", "train_2", "test_1"]):
        with h5py.File(ROOT / f"{name}.h5", "w") as file:
            file.update(data=[cloud(10 * first + n) for n in range(6)], label=[0, 1] * 3)
    return {}


def reader(code=LISTS):
    Path("reader.py").write_text(code)
    return class_folders() | {"reader": "reader.py"}


def reader_that_reads():
    return reader(LISTS + READS.replace("(name)", "(f / name.relative_to(f))"))


def scenes():
    for seed in range(6):
        put(ROOT / f"{seed}.npy", seed)
        np.savetxt(ROOT / f"{seed}.labels", cloud(seed)[:, 2] > 0.5, "%d")
    return {}


OWN = [class_folders, label_table, loose_files, hdf5, reader, reader_that_reads, scenes]
NAMED = [name for name, spec in CATALOGUE.items() if spec.survey]


def examples():
    return sorted(path for path in ROOT.rglob("*.*") if path.suffix in (".npy", ".h5"))


def rename_all():
    """So that their order is reversed."""
    table = ROOT / "labels.csv"
    for place, path in enumerate(examples()):
        stem = f"{path.stem.rpartition('_')[0]}x{99 - place}"
        for file in list(path.parent.glob(f"{path.stem}.*")):
            file.rename(file.with_stem(stem))
        if table.exists():
            table.write_text(table.read_text().replace(f"/{path.name}", f"/{stem}.npy"))


def edit(path):
    if path.suffix == ".h5":
        with h5py.File(path, "a") as file:
            file["data"][0] = cloud(99)
    else:
        put(path, 99)


@pytest.mark.parametrize("write", OWN)
def test_renaming_keeps_the_key_the_rows_and_the_splits(write):
    dataset = write()
    before = stored(first := planned(**dataset))
    assert first.origin.renamed is None
    rename_all()
    assert stored(second := planned(**dataset)) == before
    assert "x9" in second.target.read_text() and "x9" not in first.target.read_text()
    shutil.rmtree("data")
    assert stored(planned(**dataset)) == before

    edit(examples()[0])
    assert planned(**dataset).key != first.key


def test_a_dataset_that_was_never_renamed_has_the_values_of_release_0_2_0():
    for seed, name in enumerate(["a/1.xyz", "a/2.xyz", "b/1.xyz"]):
        (ROOT / name).parent.mkdir(parents=True, exist_ok=True)
        (ROOT / name).write_text(f"0 0 0\n1 2 {seed}\n")
    origin = planned().origin
    assert (origin.checksum, origin.splits.version, origin.splits.inherited) == (
        "c0ee554a8e6a84cb",
        "4e4d8fe50ea6e9ac",
        "4f53cda18c2baa0c",
    )


@pytest.mark.parametrize(
    ("write", "old", "new"),
    [
        (class_folders, "a/00.npy", "b/00.npy"),
        (reader, "a/00.npy", "b/00.npy"),
        (hdf5, "train_2.h5", "test_2.h5"),
    ],
)
def test_a_rename_that_changes_a_label_or_a_split_is_a_change(write, old, new):
    dataset = write()
    key = planned(**dataset).key
    (ROOT / old).rename(ROOT / new)
    assert planned(**dataset).key != key
    (ROOT / new).rename(ROOT / old)
    assert planned(**dataset).key == key


@pytest.mark.parametrize("write", [scenes, reader_that_reads])
def test_swapping_the_files_that_go_with_two_examples_is_a_change(write):
    dataset = write()
    one, other = (path.with_suffix(".labels") for path in examples()[:2])
    one.write_text("0\n1\n" * 100), other.write_text("1\n0\n" * 100)
    key = planned(**dataset).key
    one.rename("held"), other.rename(one), Path("held").rename(other)
    assert planned(**dataset).key != key


def test_a_renamed_file_keeps_its_side_when_it_is_edited():
    class_folders()
    sides(planned())
    rename_all()
    before = sides(planned())
    for seed, path in enumerate(examples(), 100):
        put(path, seed)
    assert sides(planned()) == before


def test_renaming_does_not_change_which_shapes_are_known_by_a_public_name():
    class_folders()
    (ROOT / "a/00.npy").rename(ROOT / "a/chair_0001.npy")
    planned()
    rename_all()
    run(cell := planned(), Resources())
    assert "a/chair_0001.npy" in Prepared.open(cell.folder).first_ids


def test_undoing_a_change_brings_the_key_back():
    class_folders()
    stored(planned())
    (ROOT / "a/00.npy").unlink()
    fewer = stored(planned())
    put(ROOT / "a/new.npy", 50)
    stored(planned())
    (ROOT / "a/new.npy").unlink()
    assert stored(planned()) == fewer


@pytest.mark.parametrize("label", ["p.parent.name", "None"])
def test_a_readers_code_is_in_the_key_only_through_what_it_lists(label):
    code = LISTS.replace("p.parent.name", label)
    dataset = reader(code)
    before = stored(first := planned(**dataset))
    Path("reader.py").write_text(code + "unused = 1\n")
    assert stored(second := planned(**dataset)) == before
    assert second.fingerprint != first.fingerprint
    Path("reader.py").write_text(code.replace("*/*.npy", "*/*[0-8].npy"))
    assert planned(**dataset).key != first.key


def test_a_damaged_record_is_named():
    class_folders()
    planned()
    (record,) = RECORDS.iterdir()
    record.write_text("[]")
    with pytest.raises(UserError, match=f"{record} is missing or damaged"):
        planned()


def any_dataset(kind):
    """A cell, and one of the files that it reads."""
    if kind in OWN:
        return planned(**kind()), examples()[-1]
    call(CATALOGUE[kind].generator, ROOT, classes=["pug"], train=2, test=1)
    return planned(kind), max(call(CATALOGUE[kind].survey, ROOT).files)


def assert_refused(cell, match="changed after the run began"):
    with pytest.raises(UserError, match=match):
        run(cell, Resources())
    assert not cell.folder.exists() and not list(Path().glob("splits/*.*"))


@pytest.mark.parametrize("kind", [*OWN, *NAMED])
def test_a_file_that_is_written_to_before_or_during_the_job_fails_it(kind, monkeypatch):
    cell, file = any_dataset(kind)
    content, progress = file.read_bytes(), engine.with_progress
    file.write_bytes(content + b"\n")
    assert_refused(cell)
    file.write_bytes(content)

    def meanwhile(*arguments):
        yield from progress(*arguments)
        file.write_bytes(content)  # as if it had been edited, read and put back

    with monkeypatch.context() as patch:
        patch.setattr(engine, "with_progress", meanwhile)
        assert_refused(cell, f"{file} was written to")
    run(cell, Resources())
    assert cell.target.exists()


@pytest.mark.parametrize("write", [class_folders, loose_files, reader])
def test_a_folder_that_is_away_for_a_while_fails_the_job(write, monkeypatch):
    cell = planned(**write())
    (ROOT / "c").rename("away")
    assert_refused(cell)
    Path("away").rename(ROOT / "c")

    def briefly_away(*arguments):
        (ROOT / "c").rename("away")
        listed = list_dataset(*arguments)
        Path("away").rename(ROOT / "c")
        return listed

    monkeypatch.setattr("pointtransfer.data.prepare.list_dataset", briefly_away)
    assert_refused(cell)


def test_a_file_that_is_added_during_the_job_fails_it(monkeypatch):
    cell = planned(**class_folders())
    monkeypatch.setattr(engine, "with_progress", lambda done, *_: put(ROOT / "a/x.npy", 50) or done)
    assert_refused(cell, r"a/x\.npy came or went")


@pytest.mark.parametrize(
    ("kind", "link"),
    [
        (class_folders, "d"),
        (class_folders, "d/train"),
        (class_folders, "a/link.ply"),
        (hdf5, "val.h5"),
        (reader, "d"),
        (scenes, "test"),
        ("s3dis", "Area_6"),
        ("scannet", "scans/scene0099_00"),
    ],
)
def test_a_dangling_link_is_named(kind, link):
    origin = any_dataset(kind)[0].origin
    (ROOT / link).parent.mkdir(exist_ok=True)
    (ROOT / link).symlink_to("unmounted")
    dataset = {"reader": "reader.py"} if origin.reader else {}
    with pytest.raises(UserError, match=f"own/{link} -> unmounted"):
        planned(kind if kind in NAMED else "own", **dataset)


@pytest.mark.parametrize("older", [False, True], ids=["now", "0.2.0"])
def test_a_class_that_has_vanished_must_be_dropped_on_purpose(older):
    class_folders()
    stored(planned())
    if older:
        Path("splits/own.classes.json").unlink()
    (ROOT / "c").rename("away")
    with pytest.raises(UserError, match=r"""no longer has these classes: c.*exclude: \["c"\]"""):
        planned()
    assert resolved(exclude=["c"]).classes == resolved(classes=["a", "b"]).classes == ("a", "b")


def test_a_class_that_has_vanished_from_a_table_is_an_error():
    label_table()
    stored(planned())
    (ROOT / "labels.csv").write_text((ROOT / "labels.csv").read_text().replace(",c", ",b"))
    with pytest.raises(UserError, match="no longer has these classes: c"):
        planned()


READERS = {
    "modelnet40": "layouts/class_folders.py",
    "shapenet": "layouts/shapenet_meshes.py",
    "scanobjectnn": "layouts/scanobjectnn.py",
    **{name: CATALOGUE[name].survey.split(":")[0].split(".")[-1] + ".py" for name in NAMED},
}


@pytest.mark.parametrize("name", READERS)
def test_a_real_datasets_fingerprint_has_no_generator_and_no_other_reader(name):
    config = load_config({"scale": "paper"})
    files = resolve_datasets(config)[name].select(32).prepared.code_files
    assert not [file for file in files if "/synthetic/" in file]
    present = {other for other, own in READERS.items() if any(f.endswith(f"/{own}") for f in files)}
    assert present == {name}


def test_a_dangling_link_matters_only_if_it_could_be_data(tmp_path):
    (tmp_path / "preview.png").symlink_to(tmp_path / "gone")
    refuse_dangling_links(tmp_path, [], everywhere=True)
    (tmp_path / "room.labels").symlink_to(tmp_path / "gone")
    with pytest.raises(UserError, match=r"these:\s+\S+room\.labels -> \S+$"):
        refuse_dangling_links(tmp_path, [], everywhere=True)
