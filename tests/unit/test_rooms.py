import json
import re
import shutil
from collections import Counter

import numpy as np
import pytest

from pointtransfer.core.errors import UserError
from pointtransfer.data.rooms.annotations import read_annotation
from pointtransfer.data.rooms.prepared import Rooms
from pointtransfer.data.rooms.s3dis import prepare_s3dis, survey
from pointtransfer.synthetic.s3dis import generate_rooms

ROW = b"1.5 2.5 0.25 10 20 30\n"
OFFICE = "Area_5/office_36"
FILES = ["colours.npy", "labels.npy", "manifest.json", "points.npy"]


def write(path, content=ROW):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def annotate(top, room, name, content=ROW):
    return write(top / room / "Annotations" / name, content)


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def top(tmp_path):
    top = tmp_path / "raw" / "Stanford3dDataset_v1.2_Aligned_Version"
    for room in ("Area_1/WC_1", "Area_6/copyRoom_1", OFFICE):
        annotate(top, room, "wall_3.txt")
    return top


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def prepared(top, out):
    prepare_s3dis(top, out)
    return Rooms.open(out)


@pytest.mark.parametrize(
    ("text", "kept", "dropped"),
    [
        (ROW, 1, 0),
        (ROW + b"1.5 2.5 0.25 10\x0020 30\n" + ROW, 3, 0),
        (b"1.5 2.5 0.25 10.000 20.000 30.000\r\n\r\n" + ROW.strip(), 2, 0),
        (ROW + b"1.5 2.\x105 0.25 10 20 30\n" + ROW, 2, 1),
        (ROW + b"1.5 2.5 0.2\x165 10 20 30\n\n", 1, 1),
        (ROW + b"1.5 2.5 0.25 1\x1a0 20 30\n" + ROW, 2, 1),
        (ROW + b"1.5 2.5 0.25 1\xff0 20 30\n", 1, 1),
        (ROW + b"1.5 2.5 0.25 1\x000 20 30\n", 1, 1),
        (ROW + b"1.5 2.5 0.25 10 20 3#0\n", 1, 1),
        (ROW + b"nan 2 0 1 2 3\n1e300 2 0 1 2 3\n", 1, 2),
        (ROW + b"1.5 2.5", 1, 1),
        (b"1 2 3\n4 5 6\n", 0, 2),
        (b"\n", 0, 0),
    ],
)
def test_damaged_rows_are_mended_or_counted(tmp_path, text, kept, dropped):
    rows, lines = read_annotation(write(tmp_path / "wall_1.txt", text))
    assert (rows.tolist(), len(lines)) == ([[1.5, 2.5, 0.25, 10, 20, 30]] * kept, dropped)


def test_a_damaged_row_is_named_by_its_line(top, out, caplog):
    path = top / OFFICE / "Annotations/wall_9.txt"
    write(path, ROW + b"\n" + ROW + b"1 2\x10 3 4 5 6\n" + ROW + b"1\n")
    prepare_s3dis(top, out)
    assert f"Dropped 2 rows that lack six numbers from {path}, the first at line 4" in caplog.text


def test_the_faults_of_the_real_archive(top, out, caplog):
    annotate(top, OFFICE, "wall_3 (1).txt")
    annotate(top, OFFICE, "ceiling_1.txt", b"0 0 0 1\x002 3\n0 0\x100 0 1 2 3\n")
    annotate(top, OFFICE, "stairs_1.txt", b"3 3 3 1.0 2.0 254.9\n")
    annotate(top, OFFICE, ".DS_Store")
    write(top / "Area_1/WC_1/WC_1.txt", b"\x10\x16")
    write(top / "Area_6/copyRoom_1/copy_Room_1.txt")
    write(top / "Area_5/Area_5_alignmentAngle.txt", b"office_36 90\n")
    found = survey(top.parent)
    assert (len(found.classes), len(found.files)) == (13, 5)

    rooms = prepared(top.parent, out)
    assert list(rooms.names) == ["Area_1/WC_1", OFFICE, "Area_6/copyRoom_1"]
    office = slice(*rooms.bounds[1])
    assert rooms.labels[office].tolist() == [0, 2, 12]
    assert rooms.colours[office].tolist() == [[1, 2, 3], [10, 20, 30], [1, 2, 255]]
    assert rooms.dropped_rows == 1
    manifest = json.loads((out / "manifest.json").read_text())
    assert manifest["dropped_rows"] == {f"{OFFICE}/Annotations/ceiling_1.txt": 1}
    for said in ("wall_3 (1).txt", "ceiling_1.txt", "has 1 rooms, but in S3DIS it has 68"):
        assert said in caplog.text


def test_a_copy_with_no_original_is_read(top):
    assert annotate(top, OFFICE, "wall_4 (1).txt") in survey(top).files


def test_rooms_far_from_the_origin_keep_their_millimetres(top, out):
    annotate(top, OFFICE, "wall_3.txt", b"-5000000.001 7 1 0 0 0\n-5000000.002 7 1 0 0 0\n")
    rooms = prepared(top, out)
    assert sorted(rooms.points[slice(*rooms.bounds[1]), 0]) == pytest.approx([0, 0.001], abs=1e-7)


def test_an_unknown_class_names_its_file(top):
    annotate(top, OFFICE, "chiar_1.txt")
    with pytest.raises(UserError, match=r"chiar_1\.txt.*'chair'"):
        survey(top)


def test_a_room_without_annotations_is_an_error(top):
    write(top / "Area_2/hallway_2/hallway_2.txt")
    with pytest.raises(UserError, match="Area_2/hallway_2 has no Annotations"):
        survey(top)


@pytest.mark.parametrize("text", [b"", b"not a point\n"])
def test_a_room_without_points_is_an_error_and_leaves_nothing(top, out, text):
    annotate(top, "Area_2/hallway_2", "wall_1.txt", text)
    with pytest.raises(UserError, match="Area_2/hallway_2: no readable point"):
        prepare_s3dis(top, out)
    assert [path.name for path in out.parent.iterdir()] == ["raw"]


@pytest.mark.parametrize("name", ["absent", "file.txt", "other"])
def test_a_folder_that_is_not_s3dis_is_named(tmp_path, name):
    write(tmp_path / "file.txt")
    write(tmp_path / "other/chair/1.txt")
    with pytest.raises(UserError, match=re.escape(str(tmp_path / name))):
        survey(tmp_path / name)


def test_two_versions_side_by_side_are_refused(top):
    shutil.copytree(top, top.with_name("Stanford3dDataset_v1.2"))
    with pytest.raises(UserError, match="several datasets"):
        survey(top.parent)


@pytest.mark.parametrize(("area", "split"), [("Area_5", "test"), ("Area_1", "training")])
def test_an_empty_split_is_an_error(top, out, area, split):
    shutil.rmtree(top / area)
    with pytest.raises(UserError, match=f"no {split} rooms"):
        prepare_s3dis(top, out)


def test_older_files_are_replaced(top, out):
    write(out / "points.npy", b"old")
    assert prepared(top, out).points.shape == (3, 3)


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize("harm", ["delete", "cut", "swap"])
def test_a_damaged_folder_names_the_file(top, out, file, harm):
    prepare_s3dis(top, out)
    whole = (out / file).read_bytes()
    (out / file).unlink()
    if harm == "cut":
        write(out / file, whole[:-2])
    if harm == "swap":
        with (out / file).open("wb") as stream:
            np.save(stream, np.zeros(7))
    with pytest.raises(UserError, match=f"{file} is missing or damaged"):
        Rooms.open(out)


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rooms") / "s3dis"
    generate_rooms(folder, train=6, test=2)
    return folder


def test_generated_rooms_prepare_whole_and_without_warning(generated, out, caplog):
    rooms = prepared(generated, out)
    assert not [record for record in caplog.records if record.levelname == "WARNING"]
    assert Counter(rooms.splits) == {"train": 5, "validation": 1, "test": 2}
    assert sum(text.count(b"\0") for text in contents(generated).values()) == 1
    assert not any(a.flags.writeable for a in (rooms.points, rooms.colours, rooms.labels))
    for name, (start, end) in zip(rooms.names, rooms.bounds, strict=True):
        rows = np.loadtxt(generated / name / f"{name.split('/')[1]}.txt")
        rows[:, :3] -= rows[:, :3].min(0)
        stored = np.hstack([rooms.points[start:end], rooms.colours[start:end]])
        assert sorted(stored.tolist()) == sorted(rows.astype(np.float32).tolist())
        assert set(rooms.labels[start:end]) == set(range(13))


def test_blocks_are_shuffled_columns_that_tile_the_rooms(generated, out):
    rooms = prepared(generated, out)
    assert [0, *rooms.block_bounds[:, 1]] == [*rooms.block_bounds[:, 0], len(rooms.points)]
    columns = set()
    for room, (start, end) in zip(rooms.block_rooms, rooms.block_bounds, strict=True):
        assert rooms.bounds[room, 0] <= start < end <= rooms.bounds[room, 1]
        (cell,) = np.unique(np.floor(rooms.points[start:end, :2]), axis=0)
        columns.add((room, *cell))
        assert np.count_nonzero(np.diff(rooms.labels[start:end])) > 17  # more runs than objects
    assert len(columns) == len(rooms.block_rooms)


def test_the_bytes_depend_on_neither_run_nor_workers(generated, tmp_path, out):
    generate_rooms(tmp_path / "again", train=6, test=2)
    assert contents(tmp_path / "again") == contents(generated)
    prepare_s3dis(generated, out)
    prepare_s3dis(tmp_path / "again", tmp_path / "parallel", workers=2)
    assert contents(out) == contents(tmp_path / "parallel")
    assert sorted(path.name for path in out.iterdir()) == FILES


def test_generating_refuses_a_full_folder_and_too_few_rooms(top, out):
    with pytest.raises(UserError, match="not empty"):
        generate_rooms(top, train=2, test=1)
    with pytest.raises(UserError, match="at least"):
        generate_rooms(out, train=1, test=1)


def test_the_real_room_names(real_data, tmp_path, out, caplog):
    for path in (real_data / "s3dis/annotation_paths.txt").read_text().split():
        write(tmp_path / "raw" / path / "wall_1.txt")
    rooms = prepared(tmp_path / "raw", out)
    assert Counter(rooms.splits) == {"train": 184, "validation": 20, "test": 68}
    held_out = Counter(name[5] for name in rooms.names[rooms.splits == "validation"])
    assert held_out == {"1": 4, "2": 4, "3": 2, "4": 5, "6": 5}
    assert "in S3DIS it has" not in caplog.text


def test_real_points_written_back_as_text(real_data, top, out):
    rows = np.fromfile(real_data / "s3dis/points/Area_1_office_2.bin", np.float32).reshape(-1, 6)
    labels = np.fromfile(real_data / "s3dis/semantic_mask/Area_1_office_2.bin", np.int64)
    for label in set(labels):
        path = annotate(top, "Area_1/office_2", f"{survey(top).classes[label]}_1.txt")
        np.savetxt(path, rows[labels == label], "%.3f")
    rooms = prepared(top, out)
    office = slice(*rooms.bounds[list(rooms.names).index("Area_1/office_2")])
    stored = np.column_stack([rooms.points[office], rooms.colours[office], rooms.labels[office]])
    expected = np.column_stack([rows[:, :3] - rows[:, :3].min(0), rows[:, 3:], labels])
    assert np.allclose(sorted(stored.tolist()), sorted(expected.tolist()), atol=1e-4)
    heights = {name: stored[stored[:, 6] == i, 2] for i, name in enumerate(rooms.classes)}
    assert heights["floor"].max() < 0.2 < 2 < heights["ceiling"].min()
