"""SUN RGB-D and KITTI. Fixtures are written from the formats' descriptions, not by generators."""

import json
import math
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.io import loadmat, savemat

from pointtransfer.core.errors import UserError
from pointtransfer.data.detection import kitti, prepare, sunrgbd
from pointtransfer.data.detection.prepared import Frames
from pointtransfer.data.splits import SPLITS
from pointtransfer.ops.boxes import bev_iou, inside
from pointtransfer.synthetic import ray_casting as casting
from pointtransfer.synthetic.kitti import CAMERA, generate_kitti
from pointtransfer.synthetic.sunrgbd import FEWEST_PIXELS, generate_sunrgbd

# A camera 0.3 m ahead of the lidar and 0.1 m below it. Each of the two matrices does half the turn.
CALIBRATION = """\
P0: 1 0 0 0 0 1 0 0 0 0 1 0
P2: 7.215377e+02 0 600 0 0 7.215377e+02 180 0 0 0 1 0
R0_rect: 0 -1 0 1 0 0 0 0 1
Tr_velo_to_cam: 0 0 -1 -0.1 0 1 0 0 1 0 0 -0.3

"""
LABELS = """\
Car 0.25 1 0.1 500 170 640 240.5 1.5 1.6 4.0 2.0 1.6 20.0 0.0
DontCare -1 -1 -10 503 169 590 190 -1 -1 -1 -1000 -1000 -1000 -10
Person_sitting 0 2 0 10 20 30 50 1.2 0.5 0.8 -3.0 1.5 9.0 -1.5707963
"""
SEEN = [[10, 0, 0, 0.5], [10.3, 8.3, -2.7, 0]]
UNSEEN = [
    [-10, 0, 0, 1],
    [10.3, 8.4, 0, 0],
    [10.3, -9, 0, 0],
    [10.3, 0, 2.5, 0],
    [10.3, 0, -2.9, 0],
]

DEPTH = [[0, 2000, 9000], [1000, 0, 4001]]  # millimetres
INTRINSICS = np.array([[2.0, 0, 2], [0, 4, 1], [0, 0, 1]])
TILT = np.array([[1, 0, 0], [0, 0.8, 0.6], [0, -0.6, 0.8]])
# Worked out by hand, column after column. The last but one is clipped to 8 m.
CLOUD = [[-0.5, 0.65, -0.8], [0, 1.6, -1.2], [4, 6.4, -4.8], [2.0005, 2.60065, -3.2008]]
SOFA = "sofa", [1.0, 3, -0.5], [0.9, -0.45, 0.4], [0.0, -1, 0]
LAMP = "floor lamp", [0.0, 2, 0], [0.1, 0.1, 0.5], [1.0, 0, 0]
OBJECTS = [[LAMP, SOFA], [SOFA], []]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict):
        savemat(path, content, do_compression=True)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def write_kitti(root, frames=3):
    for number in range(frames):
        write(root / f"training/velodyne/{number:06}.bin", np.float32(SEEN + UNSEEN).tobytes())
        write(root / f"training/calib/{number:06}.txt", CALIBRATION)
        write(root / f"training/label_2/{number:06}.txt", LABELS)
    write(root / "ImageSets/train.txt", "\n".join(f"{n:06}" for n in range(1, frames)))
    write(root / "ImageSets/val.txt", "000000")
    return root


def write_official(root):
    scenes = ["kv1/NYUdata/NYU0001", "xtion/sun3ddata/a/b/0001-02", "kv2/kinect2data/3"]
    box = [(name, object) for name in ("classname", "centroid", "coeffs", "orientation")]
    records = []
    for scene, objects in zip(scenes, OBJECTS, strict=True):
        write(root / f"SUNRGBD/{scene}/depth_bfx/1.png", "never read")
        write(path := root / f"SUNRGBD/{scene}/depth/1.png", "")
        rotated = [[int(f"{mm:016b}"[3:] + f"{mm:016b}"[:3], 2) for mm in row] for row in DEPTH]
        Image.fromarray(np.uint16(rotated)).save(path)
        boxes = np.array(objects, box) if objects else np.zeros((0, 0))
        records.append((f"/n/fs/sun3d/data/SUNRGBD/{scene}//depth/1.png", INTRINSICS, TILT, boxes))
    fields = [(name, object) for name in ("depthpath", "K", "Rtilt", "groundtruth3DBB")]
    write(root / sunrgbd.METADATA, {"SUNRGBDMeta": np.array(records, fields)})
    stored = np.array([f"/n/fs/sun3d/data/SUNRGBD/{scene}/" for scene in scenes], object)
    write(root / sunrgbd.SPLIT, {"alltrain": stored[1:], "alltest": stored[:1]})
    return root


def write_extracted(root):
    for number, objects in enumerate(OBJECTS, 1):
        cloud = np.float32(np.c_[CLOUD, np.ones((4, 3))])
        write(root / f"depth/{number:06}.mat", {"instance": cloud})
        rows = ([name, 1, 2, 3, 4, *at, *size, *way[:2]] for name, at, size, way in objects)
        lines = "".join(" ".join(map(str, row)) + "\n" for row in rows)
        write(root / f"label_v1/{number:06}.txt", lines)
    write(root / "train_data_idx.txt", "2\n3\n")
    write(root / "val_data_idx.txt", "1\n")
    return root


FORMS = {
    "kitti": (write_kitti, kitti.prepare_kitti, kitti.survey),
    "official": (write_official, sunrgbd.prepare_sunrgbd, sunrgbd.survey),
    "extracted": (write_extracted, sunrgbd.prepare_sunrgbd, sunrgbd.survey),
}


def prepared(form, root, **options):
    out = root.with_name(f"{root.name}.prepared")
    FORMS[form][1](root, out, **options)
    return out


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_a_kitti_frame_is_as_worked_out_by_hand(tmp_path):
    frames = Frames.open(prepared("kitti", write_kitti(tmp_path / "k")), ["test"])
    (frame,) = frames
    assert frame.id == "000000"
    assert [frames.classes[label] for label in frame.labels] == ["Car", "Person_sitting"]
    np.testing.assert_array_equal(frame.points, np.float32(SEEN))
    boxes = [[20.3, -2, -0.95, 4, 1.6, 1.5, -math.pi / 2], [9.3, 3, -1, 0.8, 0.5, 1.2, 0]]
    np.testing.assert_allclose(frame.boxes, boxes, atol=1e-5)
    np.testing.assert_array_equal(frame.visibility, [[0.25, 1, 70.5], [0, 2, 30]])
    np.testing.assert_allclose(frame.camera.upright(frame.boxes)[0, :3], [20, -2, -0.85], atol=1e-5)
    tall = 721.5377 * (1.6 / 19.2 - 0.1 / 20.8)  # from the near bottom edge to the far top one
    assert frame.camera.heights(frame.boxes)[0] == pytest.approx(tall, abs=1e-3)
    assert (frame.boxes.dtype, frame.labels.dtype) == (np.float32, np.int64)


def test_heights_stop_at_the_image_and_a_box_may_reach_behind_the_camera():
    beside = np.array([[1.0, 2, 0, 6, 2, 4, 0]])
    assert CAMERA.heights(beside).tolist() == [CAMERA.size[1] - 1]
    assert CAMERA.heights(beside[:0]).shape == (0,)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.tuples(*[st.floats(0.3, 12)] * 3, *[st.floats(-70, 70)] * 3, st.floats(-3.14, 3.14)))
def test_upright_boxes_give_the_labels_back(label):
    height, width, length, x, y, z, turn = label
    boxes = CAMERA.lidar_boxes(np.array([label]))
    (upright,) = CAMERA.upright(boxes)
    np.testing.assert_allclose(
        upright[:6], [z, -x, height / 2 - y, length, width, height], atol=1e-9
    )
    heading = [math.cos(upright[6]), math.sin(upright[6])]
    np.testing.assert_allclose(heading, [-math.sin(turn), -math.cos(turn)], atol=1e-9)
    np.testing.assert_allclose(CAMERA.labels(boxes)[0], label, atol=1e-9)


def test_an_image_gives_its_size_and_another_camera_needs_one(tmp_path):
    training = write_kitti(tmp_path) / "training"
    assert kitti.read_frame(training, "000000").camera.size == (1242, 375)
    write(training / "calib/000001.txt", CALIBRATION.replace("7.215377e+02", "700"))
    with pytest.raises(UserError, match=r"focal length, 700, .*image_2/000001\.png"):
        kitti.read_frame(training, "000001")
    (training / "image_2").mkdir()
    for name in ("000000", "000001"):
        Image.new("1", (900, 300)).save(training / f"image_2/{name}.png")
        assert kitti.read_frame(training, name).camera.size == (900, 300)
        assert training / f"image_2/{name}.png" in kitti.survey(tmp_path).files


@pytest.mark.parametrize("form", ["official", "extracted"])
def test_sun_frames_are_as_worked_out_by_hand(form, tmp_path):
    root = FORMS[form][0](tmp_path / "s")
    frames = Frames.open(prepared(form, root), SPLITS)
    assert frames.ids == ("000001", "000002", "000003")
    assert [frame.labels.tolist() for frame in frames] == [[2], [2], []]
    assert (frames[2].boxes.shape, frames[2].camera) == ((0, 7), None)
    np.testing.assert_allclose(frames[0].boxes, [[1, 3, -0.5, 0.9, 1.8, 0.8, -math.pi / 2]], 1e-6)
    order = np.random.default_rng(1).choice(4, 4, replace=False)  # the same in both forms
    np.testing.assert_allclose(frames[0].points, np.array(CLOUD)[order], atol=1e-6)
    (fewer,) = Frames.open(prepared(form, root, points=3), ["test"])
    assert len(np.unique(fewer.points, axis=0)) == len(fewer.points) == 3


def test_version_2_of_the_boxes_is_a_last_resort_that_is_recorded(tmp_path, caplog):
    root = write_extracted(tmp_path / "s")
    shutil.copytree(root / "label_v1", root / "label")
    for version in (1, 2):
        manifest = json.loads((prepared("extracted", root) / "manifest.json").read_text())
        assert manifest["boxes_version"] == version
        assert ("version 2" in caplog.text) == (version == 2)
        shutil.rmtree(root / "label_v1", ignore_errors=True)


def test_frames_may_have_no_points_and_no_objects(tmp_path):
    root = write_kitti(tmp_path / "k", frames=2)
    for name in ("000000", "000001"):
        write(root / f"training/velodyne/{name}.bin", np.float32(UNSEEN).tobytes())
    write(root / "training/label_2/000001.txt", "")
    frame = Frames.open(prepared("kitti", root), SPLITS)[-1]
    shapes = [array.shape for array in (frame.points, frame.boxes, frame.labels, frame.visibility)]
    assert shapes == [(0, 4), (0, 7), (0,), (0, 3)]

    root = write_official(tmp_path / "s")
    Image.fromarray(np.zeros((2, 3), np.uint16)).save(next(root.glob("*/kv1/*/*/depth/1.png")))
    assert Frames.open(prepared("official", root), ["test"])[0].points.shape == (0, 3)


def test_validation_is_a_tenth_of_the_training_list_whatever_the_workers(tmp_path, caplog):
    root = write_kitti(tmp_path / "k", frames=21)
    alone = contents(out := prepared("kitti", root))
    train, validation, test = (Frames.open(out, [split]).ids for split in SPLITS)
    assert (len(train), len(validation), test) == (18, 2, ("000000",))
    assert len({*train, *validation, *test}) == 21
    assert contents(prepared("kitti", root, workers=2)) == alone
    assert "val.txt is not the usual list" in caplog.text


@pytest.mark.parametrize("form", FORMS)
def test_files_as_people_keep_them_give_the_same_frames(form, tmp_path):
    make, _, survey = FORMS[form]
    clean, messy = make(tmp_path / "clean"), make(tmp_path / "messy/data/my copy")
    for path in list(messy.rglob("*")):
        if path.suffix == ".txt":
            text = path.read_text().replace("Car", "car").replace("\n", " \r\n\r\n")
            write(path, f"\ufeff{text}")
        for stray in (".DS_Store", "._000001.png", "Thumbs.db") * path.is_dir():
            write(path / stray, b"\0\5")
    assert contents(prepared(form, tmp_path / "messy")) == contents(prepared(form, clean))
    read = {path.relative_to(messy) for path in survey(tmp_path / "messy").files}
    assert read == {path for path in contents(clean) if "depth_bfx" not in path.parts}


def cut(count):
    return lambda content: content[:count]


def swap(old, new):
    return lambda content: content.replace(old.encode(), new.encode())


def swept(*values):
    return lambda _: np.float32(values).tobytes()


SWEEP, CALIB, LABEL = (str(file) for file in kitti.frame_files(Path("training"), "000001"))
PICTURE = "SUNRGBD/kv2/kinect2data/3/depth/1.png"


@pytest.mark.parametrize(
    ("form", "name", "harm", "cause"),
    [
        ("kitti", SWEEP, cut(-3), "cut off"),
        ("kitti", SWEEP, cut(0), "is empty"),
        ("kitti", SWEEP, swept(1, math.nan, 0, 0), "not finite"),
        ("kitti", SWEEP, swept(*[9, 2, -1] * 4), "reflectance from 0 to 1"),
        ("kitti", SWEEP, None, "is missing"),
        ("kitti", CALIB, cut(-6), "Tr_velo_to_cam has 11 numbers, not 12"),
        ("kitti", CALIB, cut(0), "no line for P2"),
        ("kitti", CALIB, swap("-0.3", "-0,3"), "has '-0,3' where a finite number belongs"),
        ("kitti", CALIB, swap("R0_rect: 0 -1", "R0_rect: 0 0"), "R0_rect is not a rotation"),
        ("kitti", CALIB, swap("7.215377e+02", "0"), "not a camera's projection"),
        ("kitti", CALIB, lambda _: b"\xff\xfe\0", "can't decode"),
        ("kitti", LABEL, cut(-12), "line 3 has 13 numbers, not 14"),
        ("kitti", LABEL, swap("Car 0.25", "Cars 0.25"), "type 'Cars'. Did you mean 'Car'"),
        ("kitti", LABEL, swap("4.0", "nan"), "line 1 has 'nan'"),
        ("kitti", LABEL, swap("4.0", "0"), "line 1 has a size that is not positive"),
        ("kitti", "ImageSets/val.txt", swap("000000", "<html>"), "line 1 is not a frame's number"),
        ("official", PICTURE, cut(50), "truncated"),
        ("official", PICTURE, cut(0), "cannot identify"),
        ("official", PICTURE, lambda _: b"P5 1 1 255 a", "not a 16-bit"),
        ("official", PICTURE, None, "No such file"),
        ("official", sunrgbd.METADATA, cut(-40), "cut off"),
        ("official", sunrgbd.METADATA, cut(128), "no variable 'SUNRGBDMeta'"),
        ("official", sunrgbd.METADATA, None, "is missing"),
        ("official", sunrgbd.SPLIT, cut(20), "cut off"),
        ("extracted", "depth/000002.mat", cut(0), "cut off"),
        ("extracted", "depth/000002.mat", cut(-20), "cut off"),
        ("extracted", "depth/000002.mat", lambda _: {"instance": [[0, math.inf, 0]]}, "finite"),
        ("extracted", "label_v1/000002.txt", cut(-4), "line 1 has 11 numbers, not 12"),
        ("extracted", "val_data_idx.txt", None, "No such file"),
    ],
)
def test_a_damaged_file_is_named_with_the_cause(form, name, harm, cause, tmp_path):
    root = FORMS[form][0](tmp_path / "data")
    path = root / name
    write(path, harm(path.read_bytes())) if harm else path.unlink()
    with pytest.raises(UserError, match=f"{re.escape(str(path))}.*{cause}"):
        prepared(form, root)
    assert list(tmp_path.iterdir()) == [root]


def test_one_error_names_many_damaged_files_and_the_older_copy_stays(tmp_path):
    root = write_kitti(tmp_path / "k", frames=prepare.MOST_NAMED + 5)
    before = contents(out := prepared("kitti", root))
    for path in root.glob("training/velodyne/*"):
        write(path, "")
    with pytest.raises(UserError, match="The rest were not read") as caught:
        prepared("kitti", root)
    assert str(caught.value).count("is empty") == prepare.MOST_NAMED
    assert contents(out) == before


@pytest.mark.parametrize(
    ("held_out", "message"),
    [
        (None, "ImageSets needs train.txt and val.txt.* Copy the usual ones"),
        ("", "held-out frames is empty"),
        ("0\n2", "such as 000002, are listed both"),
    ],
)
def test_the_lists_are_there_and_apart(held_out, message, tmp_path):
    listing = write_kitti(tmp_path) / "ImageSets/val.txt"
    listing.unlink() if held_out is None else write(listing, held_out)
    with pytest.raises(UserError, match=message):
        kitti.survey(tmp_path)


@pytest.mark.parametrize("form", FORMS)
def test_a_path_holds_one_dataset(form, tmp_path):
    make, _, survey = FORMS[form]
    with pytest.raises(UserError, match="absent: No such file"):
        survey(tmp_path / "absent")
    with pytest.raises(UserError, match="is read unpacked"):
        survey(tmp_path)
    make(tmp_path / "a"), make(tmp_path / "b")
    with pytest.raises(UserError, match="several datasets"):
        survey(tmp_path)


@pytest.mark.parametrize("name", ["manifest.json", "points.npy", "cameras.npy"])
def test_damaged_prepared_frames_are_named(name, tmp_path):
    out = prepared("kitti", write_kitti(tmp_path / "k"))
    write(out / name, (out / name).read_bytes()[:-9])
    with pytest.raises(UserError, match=f"{name} is missing or damaged"):
        Frames.open(out, SPLITS)


def test_format_1_frames_open():
    frames = Frames.open(Path(__file__).parents[1] / "stored/format1/frames", ["train", "test"])
    assert (len(frames), frames[1].labels.tolist(), frames[1].camera.size) == (
        2,
        [0, 4],
        (1242, 375),
    )
    np.testing.assert_array_equal(frames[1].points, np.float32(SEEN))


def test_the_readers_import_no_torch():
    jobs = ", ".join(
        f"pointtransfer.data.detection.{name}" for name in ("sunrgbd", "kitti", "kitti_raw")
    )
    subprocess.run(
        [sys.executable, "-c", f"import sys, {jobs}; assert 'torch' not in sys.modules"], check=True
    )


@pytest.mark.parametrize("shape", [casting.BLOCK, casting.COLUMN, casting.BALL])
def test_rays_stop_where_small_steps_along_them_first_enter(shape):
    box, low, high = (
        np.array([3, 0.3, 0, 2, 1, 1.5, 0.6]),
        np.array([0.1, 0, 0.3]),
        np.array([0.7, 1, 0.9]),
    )
    part = casting.Thing("", box, [(shape, *np.c_[low, high].ravel())])
    origin, steps = np.array([0, 0, 0.8]), np.arange(0, 6, 0.001)
    rays = np.random.default_rng(0).normal([3, 0.2, -0.7], 0.4, (100, 3))
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    cos, sin = math.cos(box[6]), math.sin(box[6])
    local = (origin + rays[:, None] * steps[:, None] - box[:3]) @ [
        [cos, -sin, 0],
        [sin, cos, 0],
        [0, 0, 1],
    ]
    squares = ((2 * (local / box[3:6] + 0.5) - low - high) / (high - low)) ** 2
    round_axes = {casting.BLOCK: 0, casting.COLUMN: 2, casting.BALL: 3}[shape]
    within = (squares[..., :round_axes].sum(-1) < 1) & (squares < 1).all(-1)
    expected = np.where(within.any(1), steps[within.argmax(1)], np.inf)
    assert 20 < within.any(1).sum() < 90
    np.testing.assert_allclose(casting.cast([part], origin, rays).distances, expected, atol=0.001)

    screen = casting.Thing("", np.array([1, 5, 0, 0.1, 10, 10, 0]))  # hides all to the left
    hits = casting.cast([part, screen], origin, rays)
    assert hits.aimed[0] == within.any(1).sum()
    assert hits.seen[0] == within.any(1)[rays[:, 1] < 0].sum()


@pytest.mark.parametrize(
    ("generate", "form", "fewest", "classes"),
    [(generate_sunrgbd, "official", FEWEST_PIXELS, 10), (generate_kitti, "kitti", 5, 4)],
)
def test_generated_boxes_hold_their_objects(generate, form, fewest, classes, tmp_path):
    generate(tmp_path / "a", train=10, test=2)
    assert (tmp_path / "a/GENERATED.txt").exists()
    frames = Frames.open(out := prepared(form, tmp_path / "a"), SPLITS)
    assert len(frames) == len({frame.points.tobytes() for frame in frames}) == 12
    assert len({label for frame in frames for label in frame.labels}) == classes
    for frame in frames:
        widened = frame.boxes + np.float32([0, 0, 0, 0.1, 0.1, 0.1, 0])  # for the sensor's noise
        assert inside(frame.points[:, :3], widened).sum(0).min() >= 0.8 * fewest
        assert np.count_nonzero(bev_iou(frame.boxes, frame.boxes)) == len(frame.boxes)
        floor = np.median(np.sort(frame.points[:, 2])[:200])
        np.testing.assert_allclose(frame.boxes[:, 2] - frame.boxes[:, 5] / 2, floor, atol=0.05)
        if frame.camera:
            np.testing.assert_allclose(
                frame.camera.heights(frame.boxes), frame.visibility[:, 2], atol=2
            )

    generate(tmp_path / "b", train=1, test=1)  # fewer training frames leave the test as it was
    first, again = (Frames.open(f, ["test"])[0] for f in (out, prepared(form, tmp_path / "b")))
    np.testing.assert_array_equal(first.boxes, again.boxes)


def above_ground(frame, margin=0.0, turn=0.0):
    boxes = frame.boxes + np.float32([0, 0, 0.1, 2 * margin, 2 * margin, -0.2, turn])
    return inside(frame.points[:, :3], boxes).sum(0)


@pytest.mark.parametrize("number", range(6))
def test_real_kitti_boxes_hold_their_objects(number, real_data):
    frame = kitti.read_frame(real_data / "kitti/object/training", f"{number:06}")
    held = above_ground(frame)
    assert held.min() >= 9
    assert (held >= 0.8 * above_ground(frame, margin=0.2)).all()  # little lies just outside
    assert (held > above_ground(frame, turn=math.pi / 2)).all()
    np.testing.assert_allclose(frame.camera.heights(frame.boxes), frame.visibility[:, 2], atol=2.5)


def test_real_sun_boxes_hold_their_objects_and_match_votenets(real_data):
    frame = sunrgbd.Extracted(real_data / "sunrgbd/sunrgbd_trainval").frame("000001")
    assert frame.points.shape == (50_000, 3)
    assert (above_ground(frame) > [2500, 50, 10_000]).all()
    assert (above_ground(frame) > above_ground(frame, turn=math.pi / 2)).all()
    # It keeps half-sizes, and a clockwise heading.
    theirs = np.load(real_data / "sunrgbd/sunrgbd_pc_bbox_votes_50k_v2_val/000001_bbox.npy")
    np.testing.assert_allclose(frame.boxes, theirs[:, :7] * [1, 1, 1, 2, 2, 2, -1], atol=1e-5)
    assert frame.labels.tolist() == theirs[:, 7].tolist()


def test_back_projection_gives_the_real_toolboxs_cloud(real_data):
    """Its points fall on whole pixels, in MATLAB's order, from which they are made again."""
    folder = real_data / "sunrgbd/sunrgbd_trainval"
    cloud = loadmat(folder / "depth/000001.mat")["instance"][:, :3]
    tilt, intrinsics = np.loadtxt(folder / "calib/000001.txt").reshape(2, 3, 3).transpose(0, 2, 1)
    right, forward, up = np.linalg.solve(tilt, cloud.T)
    columns, rows = np.rint(intrinsics[:2] @ [right, -up, forward] / forward).astype(int) - 1
    depth = np.zeros((530, 730), np.uint16)
    depth[rows, columns] = np.rint(1000 * forward)
    again = sunrgbd.back_project(depth, *np.nonzero(depth.T)[::-1], intrinsics, tilt)
    np.testing.assert_allclose(again, cloud, atol=1e-4)


def test_a_real_depth_map_shows_a_level_floor_and_desks_at_their_height(real_data):
    scene = real_data / "sunrgbd/raw/2014-12-18_11-31-54_260595134347"
    depth = sunrgbd.read_depth(scene / "depth/0000144.png")
    axes = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
    tilt = axes @ np.loadtxt(next(scene.glob("extrinsics/*")))[:, :3] @ axes.T
    intrinsics = np.loadtxt(scene / "intrinsics.txt")
    heights = sunrgbd.back_project(depth, *np.nonzero(depth), intrinsics, tilt)[:, 2]
    above = heights - np.quantile(heights, 0.1)
    assert np.mean(np.abs(above) < 0.05) > 0.3
    counts, edges = np.histogram(above, np.arange(0.2, 1.5, 0.02))
    assert 0.68 < edges[counts.argmax()] < 0.78


def kitti_frame(folder, line):
    write(write_kitti(folder / "raw") / "training/label_2/000000.txt", line)
    kitti.prepare_kitti(folder / "raw", folder / "out")
    return Frames.open(folder / "out", ["test"])[0]


def test_a_score_after_a_label_is_ignored(tmp_path):
    line = LABELS.splitlines()[0]
    plain, scored = kitti_frame(tmp_path / "a", line), kitti_frame(tmp_path / "b", f"{line} 0.9")
    np.testing.assert_array_equal(scored.boxes, plain.boxes)
    assert scored.visibility.tolist() == [[0.25, 1, 70.5]]


@pytest.mark.parametrize("filler", ["0", "-1"])
def test_a_label_without_a_2d_box_takes_the_height_of_its_outline(tmp_path, filler):
    frame = kitti_frame(tmp_path, f"Car 0 0 0 {f'{filler} ' * 4}1.5 1.6 4 0 1.5 20.8 0")
    assert frame.visibility[0, 2] == pytest.approx(721.5377 * 1.5 / 20, rel=1e-4)


def test_held_out_frames_with_nothing_to_score_are_refused(tmp_path):
    with pytest.raises(UserError, match=r"val\.txt lists no frame with an object that KITTI"):
        kitti_frame(tmp_path, "Car 0 0 0 0 0 0 0 1.5 1.6 4 0 1.5 70 0")
