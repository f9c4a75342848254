import json
import re
import shutil
import struct
import subprocess
import sys
import tracemalloc
import zlib
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.spatial import KDTree

from pointtransfer.core.errors import UserError
from pointtransfer.data.scans.exports import Export
from pointtransfer.data.scans.pairs import load_pairs
from pointtransfer.data.scans.prepare import prepare_scans
from pointtransfer.data.scans.prepared import Scans
from pointtransfer.data.scans.scannet import list_scans, survey
from pointtransfer.synthetic.scannet import generate_scans

CPU = torch.device("cpu")
SCENE = "scene0007_00"
DEPTH = np.array([[2000, 0, 4000, 0], [0, 0, 0, 1000]])
INTRINSICS = np.array([[2, 0, 1.5, 0], [0, 4, 1, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
# At (10, 20, 1.5) and looking along +x: the camera's right is -y, and its down is -z.
POSE = np.array([[0, 0, 1, 10], [-1, 0, 0, 20], [0, -1, 0, 1.5], [0, 0, 0, 1]])
# In the camera's axes these are (-1.5, -0.5, 2), (1, -1, 4) and (0.75, 0, 1).
SEEN = [[11, 19.25, 1.5], [12, 21.5, 2], [14, 19, 2.5]]
LOST = np.full((4, 4), -np.inf)


def video(numbers, depth=DEPTH):
    """The camera rises a metre a frame, so a point's height tells which frame it is from."""
    return {n: (POSE + n * np.outer([0, 0, 1, 0], [0, 0, 0, 1]), depth) for n in numbers}


def write_stream(path, frames, *, codec=1, shift=1000, colour=b"JPEG?"):
    def matrix(values):
        return struct.pack("<16f", *values.ravel())

    path.parent.mkdir(parents=True, exist_ok=True)
    height, width = frames[0][1].shape
    with path.open("wb") as file:
        file.write(struct.pack("<IQ", 4, 15) + b"StructureSensor")
        file.writelines(map(matrix, [INTRINSICS * 2, np.eye(4), INTRINSICS, np.eye(4)]))
        file.write(struct.pack("<2i4IfQ", 2, codec, 1296, 968, width, height, shift, len(frames)))
        for pose, depth in frames.values():
            content = depth.astype("<u2").tobytes()
            content = zlib.compress(content) if codec else content
            file.write(matrix(pose) + struct.pack("<4Q", 7, 8, len(colour), len(content)))
            file.write(colour + content)
        file.write(struct.pack("<Q", 0))
    return path


def write_export(folder, frames, *, digits=1, intrinsics="intrinsic/intrinsic_depth.txt"):
    for made in (folder / "depth", folder / "pose", (folder / intrinsics).parent):
        made.mkdir(parents=True, exist_ok=True)
    np.savetxt(folder / intrinsics, INTRINSICS, "%f")
    for number, (pose, depth) in frames.items():
        Image.fromarray(depth.astype(np.uint16)).save(folder / f"depth/{number:0{digits}}.png")
        np.savetxt(folder / f"pose/{number:0{digits}}.txt", pose, "%f")
    return folder


def write_25k(folder, frames):
    return write_export(folder, frames, digits=6, intrinsics="intrinsics_depth.txt")


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def manifest(folder):
    return json.loads((folder / "manifest.json").read_text())


@pytest.fixture
def raw(tmp_path):
    return tmp_path / "raw"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def prepare(raw, out):
    def run(points=3):
        prepare_scans(raw, out, points=points)
        return Scans.open(out)

    return run


def partners(scans, position):
    """The numbers of the frames that are drawn as this one's partner, and how often."""
    torch.manual_seed(0)
    points = load_pairs(scans, torch.full((1100,), position), CPU).points
    numbers, counts = (points[1100:, :, 2].amin(1) - 1.5).round().unique(return_counts=True)
    return numbers.tolist(), counts


@pytest.mark.parametrize(
    "write",
    [
        lambda raw: write_stream(raw / "a.sens", video([0])),
        lambda raw: write_stream(raw / "a.sens", video([0], DEPTH * 5), codec=0, shift=5000),
        lambda raw: write_export(raw, video([0])),
        lambda raw: write_25k(raw, video([0])),
    ],
    ids=["zlib", "raw", "exported", "25k"],
)
def test_back_projection_matches_a_case_worked_by_hand(raw, prepare, write):
    write(raw)
    batch = load_pairs(prepare(), torch.tensor([0]), CPU)
    assert batch.points.dtype == torch.float32 and batch.labels.tolist() == [0, 0]
    assert [sorted(cloud) for cloud in batch.points.tolist()] == [SEEN, SEEN]


def test_a_stream_and_its_export_give_the_same_frames_in_numeric_order(tmp_path):
    write_stream(tmp_path / "a" / f"{SCENE}.sens", video(range(112)))
    write_export(tmp_path / "b" / SCENE, video(range(112)))
    for name in "ab":
        prepare_scans(tmp_path / name, tmp_path / f"{name}-out", points=2)
    assert contents(tmp_path / "a-out") == contents(tmp_path / "b-out")
    assert manifest(tmp_path / "a-out")["scans"][0]["kept"] == list(range(0, 111, 10))
    assert manifest(tmp_path / "a-out")["splits"] == ["train"] * 12


def test_partners_are_uniform_within_five_key_frames_of_the_same_scan(raw, prepare):
    write_stream(raw / "a.sens", video(range(141)))
    write_export(raw / "b", video([500, 510]))
    scans = prepare()
    numbers, counts = partners(scans, 7)
    assert numbers == list(range(20, 121, 10)) and counts.min() > 70 and counts.max() < 130
    assert partners(scans, 14)[0] == list(range(90, 141, 10))
    assert partners(scans, 15)[0] == [500, 510]


def test_the_25k_pack_pairs_next_neighbours(raw, prepare):
    write_25k(raw / "scannet_frames_25k" / SCENE, video(range(0, 500, 100)))
    assert partners(prepare(), 2)[0] == [100, 200, 300]


def test_an_export_that_skips_frames_is_not_thinned_again(raw, prepare):
    write_export(raw, video(range(0, 175, 25)))
    assert partners(prepare(), 3)[0] == [25, 50, 75, 100, 125]


def test_unusable_frames_are_dropped_and_counted_and_windows_do_not_jump_them(raw, out, prepare):
    frames = video(range(0, 90, 10)) | dict.fromkeys([10, 20, 30], (LOST, DEPTH))
    frames |= {40: (POSE * 0, DEPTH), 50: (POSE, DEPTH * 0), 60: (POSE, DEPTH * 0 + 65535)}
    write_export(raw / "a", frames)
    (raw / "a/pose/20.txt").write_text("-1.#INF " * 16)
    write_stream(raw / "b.sens", {0: (LOST, DEPTH)})
    scans = prepare()
    assert (len(scans), scans.dropped_frames) == (3, 7)
    assert manifest(out)["scans"] == [
        {"name": "a", "kept": [0, 70, 80], "lost": [10, 20, 30, 40], "empty": [50, 60]},
        {"name": "b.sens", "kept": [], "lost": [0], "empty": []},
    ]
    assert partners(scans, 0)[0] == [0]
    shutil.rmtree(raw / "a")
    with pytest.raises(UserError, match="no usable frame"):
        prepare()


def test_points_are_fresh_and_distinct_and_follow_torchs_seed(raw, prepare):
    write_stream(raw / "a.sens", video([0], np.full((20, 20), 1000)))
    scans = prepare(points=50)

    def draw(seed):
        torch.manual_seed(seed)
        return load_pairs(scans, torch.zeros(20, dtype=torch.int64), CPU).points

    assert scans.points_each == 50 and draw(0).shape == (40, 50, 3)
    assert draw(0).equal(draw(0)) and not draw(0).equal(draw(1))
    assert {len(cloud.unique(dim=0)) for cloud in draw(0)} == {50}
    assert len(draw(0).flatten(0, 1).unique(dim=0)) == 200


def test_the_survey_lists_each_scan_once_and_only_the_files_that_are_read(raw):
    stream = write_stream(raw / "scans" / SCENE / f"{SCENE}.sens", video([0]))
    write_export(stream.parent, video([0]))
    write_export(raw / "exported" / SCENE, video([0]))
    export = write_export(raw / "scans_test/scene0707_00", video([0, 1, 10]))
    for name in (SCENE, export.name):
        write_25k(raw / "v2/tasks/scannet_frames_25k" / name, video([0]))
    (raw / "scans/scene0001_00").mkdir()
    for stray in ("depth/._20.png", "depth/20 (1).png", "depth/Thumbs.db", "._a.sens", "a.ply"):
        (export / stray).touch()
    found = survey(raw)
    read = ["depth/0.png", "depth/10.png", "intrinsic/intrinsic_depth.txt", "pose/0.txt"]
    assert found.classes == ()
    assert found.files == (stream, *(export / name for name in [*read, "pose/10.txt"]))
    for alone in (stream, stream.parent):
        assert survey(alone).files == (stream,)
    assert list(list_scans(export)) == [export.name]


def test_a_path_without_scans_is_refused(tmp_path):
    (tmp_path / "a.zip").touch()
    for name, cause in {"": "holds no scan", "b": "does not exist", "a.zip": "neither"}.items():
        with pytest.raises(UserError, match=cause):
            survey(tmp_path / name)


def put(offset, layout, value):
    packed = struct.pack(layout, value)
    return lambda content: content[:offset] + packed + content[offset + len(packed) :]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: b"", "truncated: it ends within its header"),
        (lambda content: content[:-10], "truncated: it ends within frame 2 of 3"),
        (lambda content: b"<html>Forbidden</html>", "not a .sens stream"),
        (put(4, "<Q", 2**63), "truncated: it ends within its header"),
        (put(155, "<f", 0), "focal length is zero"),
        (put(287, "<i", 2), "depth codec is 2"),
        (put(299, "<I", 2**31), "claims depth images"),
        (put(299, "<I", 5), "frame 0 of 3: its depth is not an image of 5 × 2"),
        (put(307, "<f", 0), "depth shift is 0"),
        (put(311, "<Q", 2**63), "truncated: it ends within frame 3"),
        (put(399, "<Q", 2**63), "truncated: it ends within frame 0"),
        (put(407, "<Q", 2**63), "frame 0 of 3: its depth is not an image"),
        (put(420, "<I", 0), "frame 0 of 3: .*decompressing"),
    ],
)
def test_a_damaged_stream_is_named_with_the_cause(raw, prepare, damage, cause):
    path = write_stream(raw / "a.sens", video(range(3)))
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(UserError, match=f"{re.escape(str(path))}.*{cause}"):
        prepare()
    assert list(raw.parent.iterdir()) == [raw]


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("pose", shutil.rmtree, "has no pose/"),
        ("intrinsic", shutil.rmtree, "has no intrinsic/"),
        ("depth/0.png", lambda path: path.unlink(), "has no depth/"),
        ("pose/0.txt", lambda path: path.unlink(), "0.txt: No such file"),
        ("pose/0.txt", lambda path: path.write_text("1 0 0"), "0.txt: it has 3 numbers"),
        ("depth/0.png", lambda path: path.write_bytes(path.read_bytes()[:45]), "0.png: .*trunc"),
        ("depth/0.png", Image.new("L", (4, 2)).save, "0.png: it is not a 16-bit"),
        ("depth/0.png", Image.new("I;16", (2, 1)).save, "0.png: .*without resizing"),
    ],
)
def test_a_damaged_export_is_named_with_the_cause(raw, prepare, name, damage, message):
    damage(write_export(raw / SCENE, video([0])) / name)
    with pytest.raises(UserError, match=f"{SCENE}.*{message}"):
        prepare()


def test_memory_does_not_grow_with_a_streams_length(tmp_path):
    def peak(length):
        frames = video(range(length), np.full((60, 80), 1000))
        path = write_stream(tmp_path / f"{length}.sens", frames, codec=0)
        tracemalloc.start()
        prepare_scans(path, tmp_path / "out", points=1024)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    # The longer has 19 MB of depth, and its pools take 5 MB.
    assert peak(2000) < peak(50) + 200_000


def test_a_damaged_or_newer_prepared_folder_is_refused(raw, out, prepare):
    write_export(raw, video([0]))
    prepare()
    (out / "pools.npy").write_bytes((out / "pools.npy").read_bytes()[:-1])
    with pytest.raises(UserError, match=r"pools\.npy is missing or damaged"):
        Scans.open(out)
    (out / "manifest.json").write_text(json.dumps(manifest(out) | {"format": 2}))
    with pytest.raises(UserError, match="has format 2"):
        Scans.open(out)
    assert len(prepare()) == 1


def test_generated_scans_are_repeatable_and_their_pairs_overlap(raw, out, prepare, tmp_path):
    for folder in (raw, tmp_path / "again"):
        generate_scans(folder, train=2, test=1)
    assert contents(raw) == contents(tmp_path / "again") and (raw / "GENERATED.txt").exists()
    assert {file.suffix for file in survey(raw).files} == {".sens", ".png", ".txt"}
    scans = prepare(points=2048)
    assert (len(scans), scans.dropped_frames) == (27, 3)
    prepare_scans(raw, tmp_path / "parallel", points=2048, workers=2)
    assert contents(out) == contents(tmp_path / "parallel")
    torch.manual_seed(0)
    points = load_pairs(scans, torch.arange(27), CPU).points.numpy()
    assert abs(points[..., 2].min()) < 0.03  # the floor
    for first, partner in zip(points[:27], points[27:], strict=True):
        assert (KDTree(first).query(partner)[0] < 0.06).mean() > 0.25
    with pytest.raises(UserError, match="not empty"):
        generate_scans(raw, train=1, test=0)


def test_preparing_needs_no_torch():
    code = "import sys, pointtransfer.data.scans.prepare; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def surface_gap(first, second):
    """How far apart the frames put a surface, in mm: the 90th percentile over image patches.

    The real frames are 16 mm apart, about the noise of one pixel, so each patch takes a median.
    """
    seen = (second.back_project(second.measured()) - first.camera) @ first.pose[:3, :3]
    pixels = np.rint(seen @ first.intrinsics[:2, :3].T / seen[:, 2:]).astype(int)
    inside = ((pixels >= 0) & (pixels < (640, 480))).all(1)
    columns, rows = pixels[inside].T
    depth = first.depth[rows, columns]
    gaps, patches = (
        (seen[inside, 2] - depth)[depth > 0],
        (rows // 80 * 8 + columns // 80)[depth > 0],
    )
    return 1000 * np.percentile([abs(np.median(gaps[patches == p])) for p in set(patches)], 90)


def test_real_frames_land_on_the_same_surfaces_only_with_their_poses(real_data):
    export = Export(real_data / "scannet/scans_test/scene0707_00")
    first, second = export.frame("0"), export.frame("2")

    def gap(change):
        return surface_gap(*(replace(frame, pose=change(frame.pose)) for frame in (first, second)))

    assert surface_gap(first, second) < 7
    assert gap(lambda pose: np.eye(4)) > 15 and gap(np.linalg.inv) > 15


def test_a_real_frame_has_a_level_floor_near_zero(real_data, out):
    prepare_scans(real_data / "scannet", out, points=4096)
    points = load_pairs(Scans.open(out), torch.tensor([0]), CPU).points[0].numpy()
    floor = points[points[:, 2] < 0.12]
    normal = np.linalg.svd(floor - floor.mean(0), full_matrices=False)[2][2]
    assert points[:, 2].min() > -0.05 and len(floor) > 400 and abs(normal[2]) > 0.99
