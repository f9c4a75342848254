import errno
import logging

import pytest
from safetensors.numpy import load_file

from pointtransfer.core.files import replacing
from pointtransfer.core.records import read_record
from pointtransfer.core.resources import Resources
from pointtransfer.runner import making
from pointtransfer.runner.ledger import Ledger
from pointtransfer.training.checkpoints import Checkpoint
from stored_studies import interrupted
from studies import make, smoke

pytestmark = pytest.mark.usefixtures("in_tmp")


def cell_of(backbone="pointnet", strategy="supervised", target="modelnet40", **settings):
    grid = {"backbones": backbone, "strategies": strategy, "targets": target}
    return smoke(grid=grid | {"protocols": "finetune"}, **settings).report.metrics.shows[-1]


def finish(cell):
    for need in cell.needs:
        make(need)
    making.make(cell, Resources(device="cpu"), is_forced=True)
    weights = getattr(cell, "weights", None)
    stored = weights and {name: value.tobytes() for name, value in load_file(weights).items()}
    return read_record(cell)["history"], read_record(cell).get("metrics"), stored


def interrupt(cell, monkeypatch, stop_at):
    for need in cell.needs:
        make(need)
    with interrupted(monkeypatch, stop_at):
        finish(cell)


def resumed(cell):
    unfinished = Ledger().unfinished(cell)
    return Checkpoint(Resources(checkpoint=unfinished and unfinished.checkpoint)).load()


@pytest.mark.parametrize(
    "build",
    [
        lambda: cell_of("pointnet", "point_contrast+normals").encoder,
        lambda: cell_of("dgcnn", "strl").encoder,
        lambda: cell_of("pointmlp", "dae").encoder,
        lambda: cell_of("minkowski", "shape_contrast").encoder,
        lambda: cell_of("pct", "scratch", finetune={"optimizer": "sgd", "epochs": 3}),
        lambda: cell_of("dgcnn", "scratch", "s3dis"),
    ],
)
def test_a_job_that_is_stopped_again_and_again_ends_the_same(build, monkeypatch, caplog):
    cell = build()
    unbroken = finish(cell)
    for step in (0, 2, 3):
        interrupt(cell, monkeypatch, step)
    with caplog.at_level(logging.INFO):
        assert finish(cell) == unbroken
    assert "Resuming after step 4" in caplog.text


def test_other_settings_or_another_encoder_never_resume(monkeypatch):
    cell = cell_of()
    interrupt(cell, monkeypatch, 1)
    assert resumed(cell)["step"] == 2

    assert resumed(cell_of(finetune={"lr": 0.5})) is None
    finish(cell.encoder)
    assert resumed(cell) is None


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.999])
def test_a_truncated_checkpoint_starts_again(share, monkeypatch):
    cell = cell_of().encoder
    interrupt(cell, monkeypatch, 1)
    file = Ledger().unfinished(cell).checkpoint
    content = file.read_bytes()
    file.write_bytes(content[: int(share * len(content))])
    assert resumed(cell) is None


def test_a_full_disk_keeps_the_file_that_was_there(in_tmp):
    file = in_tmp / "file"
    file.write_text("old")
    with pytest.raises(OSError, match="file") as raised, replacing(file) as draft:
        draft.symlink_to("/dev/full")
        draft.write_text("new")
    assert raised.value.errno == errno.ENOSPC
    assert [path.read_text() for path in in_tmp.iterdir()] == ["old"]
