import ast
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from local_server import local_server
from pointtransfer.cells.data import Generate
from pointtransfer.cells.training import Encoder
from pointtransfer.cells.transfer import Transfer
from pointtransfer.core import digests
from pointtransfer.core.errors import UserError
from pointtransfer.core.records import read_record
from pointtransfer.engines import ENGINES
from pointtransfer.runner.plan import Plan, with_needs
from studies import make, one_cell, smoke, write_boxes, zipped

pytestmark = pytest.mark.usefixtures("in_tmp")


def trained(exhibits="main,grid", **settings):
    """The digest of every encoder and score, by path."""
    cells = with_needs([smoke(exhibits=exhibits, **settings).report])
    return {
        str(c.target): c.digest
        for c in cells
        if isinstance(c, Encoder | Transfer) and "efficientnet" not in str(c.target)
    }


def changed(before, after):
    return {path for path in before if before[path] != after[path]}


def test_paths_follow_the_contract():
    assert {
        "results/smoke/cells/none/dgcnn/scratch/seed0/scanobjectnn/finetune/metrics.json",
        "results/smoke/cells/shapenet/dgcnn/supervised+normals/seed0/encoder.json",
        "results/smoke/cells/shapenet/pointnet/supervised/seed0/modelnet40/svm/metrics.json",
        "results/smoke/cells/none/dgcnn/scratch/seed0/modelnet40/svm@layer=first/metrics.json",
    } <= set(trained())


def test_no_two_cells_share_a_path():
    plans = [smoke(exhibits="all", seeds=[0, 1], score_on=on) for on in ("test", "validation")]
    cells = with_needs(cell for plan in plans for cell in plan.report.metrics.shows)
    assert len({cell.target for cell in cells}) == len(cells)


def test_every_result_has_its_control():
    grid = {"strategies": "supervised", "backbones": "dgcnn", "protocols": "probe"}
    shown = smoke(grid=grid).report.metrics.shows
    assert [cell.encoder.strategy for cell in shown] == ["scratch", "supervised"]


@pytest.mark.parametrize(
    ("settings", "affected"),
    [
        ({"finetune": {"lr": 0.5}}, lambda path: "finetune" in path and "s3dis" not in path),
        ({"pretrain": {"epochs": 9}}, lambda path: "scratch" not in path),
        ({"generated": {"scanobjectnn": {"train": 9}}}, lambda path: "scanobjectnn" in path),
        ({"segment": {"voxel": 0.5}}, lambda path: "s3dis" in path and "minkowski" in path),
        ({"segment": {"points": 99}}, lambda path: "s3dis" in path and "minkowski" not in path),
        ({"voxel": 0.5}, lambda path: "minkowski" in path),
        ({"width": 0.5}, lambda path: True),
        ({"seeds": [1, 0], "threads": 3, "device": "cpu", "data_dir": "x"}, lambda path: False),
    ],
)
def test_a_setting_changes_only_the_cells_that_use_it(settings, affected):
    before = trained()
    assert changed(before, trained(**settings)) == set(filter(affected, before))


@pytest.mark.parametrize(
    ("module", "text", "affected"),
    [
        ("models/dgcnn.py", "X = 1\n", lambda path: "dgcnn" in path),
        ("pretraining/point_contrast.py", "X = 1\n", lambda path: "point_contrast" in path),
        ("data/normals.py", "X = 1\n", lambda path: "+normals" in path),
        ("tasks/classification/svm.py", "X = 1\n", lambda path: "svm" in path),
        ("data/layouts/class_folders.py", "X = 1\n", lambda path: "modelnet40" in path),
        ("ops/pooling.py", "X = 1\n", lambda path: True),
        ("ops/pooling.py", "\n\n# a comment\n", lambda path: False),
        ("exhibits/figures/bars.py", "X = 1\n", lambda path: False),
    ],
)
def test_an_edit_changes_only_the_cells_that_run_it(edit, module, text, affected):
    before = trained()
    edit(module, text)
    assert changed(before, trained()) == set(filter(affected, before))


def test_a_digest_of_code_is_the_same_in_every_python():
    """Pythons differ in how they print an f-string. This value is that of 3.11 to 3.14."""
    tree = ast.parse("""def f(x, *, y=None):\n    return f"{x['a']:{y}} é", 0, False, '' """)
    assert digests.digest_of(digests.bare_code(tree)) == "0f6b101ec8e887d4"


def test_values_that_are_equal_but_not_alike_differ_as_code():
    values = ["0", "0.0", "False", "None", "''", "b''", "'0'", "[]", "()", "f'{x}'", "f'{x!r}'"]
    assert len({digests.bare_code(ast.parse(f"x = {value}")) for value in values}) == len(values)


def test_an_engine_changes_only_the_cells_that_can_use_it(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: True)
    before = trained()
    for engines, part in [
        ({"sparse": "minkowski_engine"}, "minkowski"),
        ({"normals": "open3d"}, "+normals"),
    ]:
        assert changed(before, trained(engines=engines)) == {
            path for path in before if part in path
        }


@pytest.mark.parametrize("operator", ENGINES)
def test_every_engine_can_be_chosen_in_a_config(operator, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: True)
    before = trained()
    for name in ENGINES[operator]:
        assert changed(before, trained(engines={operator: name}))


def test_a_folder_counts_by_its_content(in_tmp):
    def with_folder(name):
        return trained(datasets={"modelnet40": {"path": name}})

    before = with_folder(write_boxes(in_tmp / "boxes"))
    copy = shutil.copytree(in_tmp / "boxes", in_tmp / "copy", copy_function=shutil.copy)
    assert with_folder(copy) == before
    file = next(copy.rglob("*.npy"))
    np.save(file, np.load(file)[::-1])
    assert changed(before, with_folder(copy)) == {path for path in before if "modelnet40" in path}


def test_generated_shapes_stay_marked_behind_a_path():
    folder = make(one_cell().scored_on.prepared.origin).folder
    assert one_cell("scratch", datasets={"modelnet40": {"path": folder}}).generated


def test_the_paper_scale_never_generates():
    datasets = {name: {"licence_accepted": True} for name in ("shapenet", "scanobjectnn", "s3dis")}
    datasets["shapenet"]["pack"] = "hdf5"
    plan = Plan({"scale": "paper", "exhibits": "all", "datasets": datasets})
    assert plan.withheld == [
        "strl_table1 needs scannet, behind a licence",
        "strl_indoor_detection needs scannet, behind a licence",
        "strl_outdoor_detection needs kitti and kitti_raw, behind a licence",
    ]
    assert not any(isinstance(cell, Generate) for cell in with_needs([plan.report]))


def test_a_licence_withholds_only_the_exhibits_that_need_it(monkeypatch):
    def plan(**datasets):
        return Plan({"scale": "paper", "exhibits": "fig2, table2", "datasets": datasets})

    monkeypatch.delenv("HF_TOKEN", raising=False)
    accepted = {"licence_accepted": True}
    assert plan().withheld == [
        "fig2 needs scanobjectnn and shapenet, behind a licence",
        "table2 needs shapenet, behind a licence",
    ]
    assert "HF_TOKEN" in plan(shapenet=accepted).notices["shapenet"]
    monkeypatch.setenv("HF_TOKEN", "token")
    assert plan(shapenet=accepted).withheld == ["fig2 needs scanobjectnn, behind a licence"]
    Path("data/downloads/scanobjectnn").mkdir(parents=True)
    Path("data/downloads/scanobjectnn/h5_files.zip").touch()
    assert plan(shapenet=accepted).withheld == []


@pytest.fixture
def mirrored(in_tmp):
    """Makes a scratch cell on a licensed dataset, served from this machine."""
    with local_server() as server:

        def cell(address, train=None):
            if train:
                server.add(address, zipped(write_boxes(in_tmp / f"boxes{address}", train=train)))
            dataset = {"licence_accepted": bool(train), "mirrors": [{"url": server.url(address)}]}
            grid = {"backbones": "pointnet", "strategies": "scratch", "protocols": "svm"}
            grid["targets"] = "scanobjectnn"
            datasets = {"scanobjectnn": dataset}
            return Plan({"scale": "paper", "seeds": [0], "datasets": datasets, "grid": grid})

        yield cell


def fitted_shapes(plan):
    (cell,) = plan.report.metrics.shows
    return read_record(make(cell))["fitted_shapes"]


def test_another_mirror_or_a_replaced_archive_gives_its_own_shapes(mirrored, in_tmp):
    assert fitted_shapes(mirrored("/a", train=3)) == 6
    (archive,) = Path("data/downloads").rglob("*.zip")
    assert fitted_shapes(mirrored("/b", train=4)) == 8
    archive.write_bytes(zipped(write_boxes(in_tmp / "other", train=5)))
    assert fitted_shapes(mirrored("/a")) == 10
    shutil.rmtree("data/unpacked")
    assert fitted_shapes(mirrored("/a")) == 10


def test_finished_results_need_no_licence(mirrored):
    fitted_shapes(mirrored("/a", train=3))
    shutil.rmtree("data")
    assert mirrored("/a").withheld == []
    next(Path("results").rglob("encoder.safetensors")).unlink()
    assert mirrored("/a").withheld == ["grid needs scanobjectnn, behind a licence"]


def test_an_unknown_path_gets_the_nearest():
    with pytest.raises(UserError, match=r"nearest is results/smoke/tables/table2\."):
        smoke().cell_at(Path("results/smoke/records/tables/tabel2.json"))


def test_planning_and_exhibits_import_no_torch():
    modules = "pointtransfer.runner.jobs, pointtransfer.exhibits.report.page"
    code = f"import sys, {modules}; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_the_two_studies_have_their_own_schedules():
    before = trained("strl")
    assert trained("strl", pretrain={"epochs": 9}, finetune={"epochs": 9}) == before
    after = trained("strl", strl_scenes={"epochs": 9})
    assert changed(before, after) == {path for path in before if "/scannet/dgcnn" in path}
