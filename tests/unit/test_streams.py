import errno
import io
import resource
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from pointtransfer.core.files import replacing
from pointtransfer.data.engine import Draft
from pointtransfer.data.manifests import write_rows
from pointtransfer.data.normals import estimate_normals, write_normals
from pointtransfer.data.parallel import TASKS_AHEAD_PER_WORKER, map_in_order
from pointtransfer.data.pets import prepare_images
from pointtransfer.data.prepare import prepare
from pointtransfer.data.rooms.s3dis import prepare_s3dis
from pointtransfer.data.scans.prepare import prepare_scans
from pointtransfer.synthetic.pictures import generate_pets
from pointtransfer.synthetic.s3dis import generate_rooms
from pointtransfer.synthetic.scannet import generate_scans


@contextmanager
def room_for(size):
    """Writes beyond this size fail, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.fixture
def raw(tmp_path):
    (tmp_path / "raw/a").mkdir(parents=True)
    for row, size in enumerate((1000, 10, 10)):
        np.save(tmp_path / f"raw/a/{row}.npy", np.random.default_rng(row).normal(size=(size, 3)))
    return tmp_path / "raw"


@pytest.mark.parametrize("workers", [1, 2])
def test_work_keeps_its_order_and_stays_near_the_reader(workers):
    items = count()
    results = map_in_order(str, items, workers, ThreadPoolExecutor)
    assert [next(results) for _ in range(200)] == list(map(str, range(200)))
    assert next(items) <= 200 + workers * TASKS_AHEAD_PER_WORKER


def test_rows_are_stored_as_numpy_stores_them(tmp_path):
    array, expected = np.random.default_rng(0).random((4, 5, 3)), io.BytesIO()
    np.save(expected, array.astype(np.float32))
    write_rows(tmp_path / "a.npy", array.shape, np.asfortranarray(array))
    assert (tmp_path / "a.npy").read_bytes() == expected.getvalue()


def test_an_array_that_is_cut_short_gives_a_cause(tmp_path):
    with room_for(1000), pytest.raises(OSError) as failure, replacing(tmp_path / "a.npy") as draft:
        np.save(draft, np.zeros(100_000))
    assert failure.value.filename == str(tmp_path / "a.npy")
    assert failure.value.strerror


@pytest.mark.parametrize("size", [100, 20_000], ids=["spool", "points"])
def test_preparing_on_a_full_disk_names_the_file(raw, tmp_path, size):
    with pytest.raises(OSError, match=r"out/points\.npy"), room_for(size):
        prepare(raw, tmp_path / "out", points=1000)
    assert list(tmp_path.iterdir()) == [raw]


@pytest.mark.parametrize("workers", [1, 2])
def test_scans_on_a_full_disk_name_the_folder(tmp_path, workers):
    generate_scans(tmp_path / "raw", train=1, test=0)
    with pytest.raises(OSError, match=r"/out'"), room_for(100):
        prepare_scans(tmp_path / "raw", tmp_path / "out", points=64, workers=workers)
    assert list(tmp_path.iterdir()) == [tmp_path / "raw"]


def test_rooms_on_a_full_disk_name_the_folder_and_the_cause(tmp_path):
    generate_rooms(tmp_path / "raw", train=2, test=1)
    with pytest.raises(OSError, match=r"/out'") as raised, room_for(100):
        prepare_s3dis(tmp_path / "raw", tmp_path / "out")
    assert raised.value.errno == errno.EFBIG
    assert list(tmp_path.iterdir()) == [tmp_path / "raw"]


def test_pictures_on_a_full_disk_name_the_folder(tmp_path):
    generate_pets(tmp_path / "raw", classes=["pug"], train=2, test=1)
    with pytest.raises(OSError, match=r"/out'"), room_for(1000):
        prepare_images(tmp_path / "raw", tmp_path / "out", size=32)
    assert list(tmp_path.iterdir()) == [tmp_path / "raw"]


@pytest.mark.parametrize(("rows", "stays"), [(1, True), (2, False)])
def test_only_an_equal_manifest_stays_while_the_arrays_move(tmp_path, monkeypatch, rows, stays):
    with Draft(tmp_path, None, []) as draft:
        draft.finish(1, {"splits": ["train"]})
    with pytest.raises(SystemExit), Draft(tmp_path, None, []) as draft:
        draft.append(points=np.zeros(rows))
        monkeypatch.setattr(Path, "replace", lambda *_: sys.exit())
        draft.finish(1, {"splits": ["train"] * rows})
    assert (tmp_path / "manifest.json").exists() == stays


def test_normals_on_a_full_disk_name_the_file(raw, tmp_path):
    prepare(raw, tmp_path / "out", points=1000)
    estimate_normals(np.eye(3))  # the kernels' cache needs room too
    with pytest.raises(OSError, match=r"/normals\.npy"), room_for(20_000):
        write_normals(tmp_path / "out", tmp_path / "normals.npy", k=10, workers=2)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "raw"]
