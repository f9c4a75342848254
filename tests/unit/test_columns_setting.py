"""`columns` reaches the prepared data from `init` and from the config."""

from pathlib import Path

import numpy as np
import pytest
import yaml

from pointtransfer.cli.init import init
from pointtransfer.core.errors import UserError
from pointtransfer.data.prepare import prepare_files
from pointtransfer.data.prepared import Prepared
from pointtransfer.data.rooms.prepared import Rooms
from studies import make, one_cell

pytestmark = pytest.mark.usefixtures("in_tmp")


def prepared_folder(dataset):
    cell = one_cell("scratch", "finetune", "own", datasets={"own": dataset})
    return make(cell.fitted_on.prepared).folder


def test_shapes_in_rows_of_three():
    for seed in range(10):
        path = Path("parts", ("bolt", "nut")[seed // 5], f"{seed}.bin")
        path.parent.mkdir(parents=True, exist_ok=True)
        np.random.default_rng(seed).random((64, 3), np.float32).tofile(path)
    init(Path("study"), Path("parts"), None, None, None, ["x", "y", "z"])
    dataset = yaml.safe_load(Path("study/config.yaml").read_text())["datasets"]["own"]
    points = Prepared.open(prepared_folder(dataset)).points
    alone = prepare_files([path], points.shape[1], columns=["x", "y", "z"])
    np.testing.assert_array_equal(points[-1], alone[0])


def test_scenes_whose_label_comes_first():
    Path("site").mkdir()
    for seed in range(3):
        xyz = np.random.default_rng(seed).random((300, 3)) * 0.9
        rows = (f"{('ground', 'roof')[n % 2]} {x} {y} {z}\n" for n, (x, y, z) in enumerate(xyz))
        Path(f"site/{seed}.txt").write_text("".join(rows))
    dataset = {"path": "site", "columns": ["label", "x", "y", "z"]}
    assert Rooms.open(prepared_folder(dataset)).classes == ("ground", "roof")
    Path("site/0.txt").write_text(Path("site/0.txt").read_text().replace("roof", "Roof"))
    with pytest.raises(UserError, match="Roof and roof"):
        prepared_folder(dataset | {"labels": "label"})
