"""Debugging one cell, and running a study from Python."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pointtransfer as pt
from runs import SMALL_GRID, configure, pointtransfer
from stored_studies import contents
from studies import write_boxes

CELL = "results/smoke/cells/own/pointnet/mine/seed0"
STRATEGY = """
from pointtransfer.extend import Strategy

class Mine(Strategy):
    def views(self, batch):
        return batch

    def forward(self, outputs, views):
        return outputs[0].square().mean()
"""
STOPPING = STRATEGY + "\n    def after_step(self, encoder, done):\n        done or breakpoint()\n"


def debug(folder, cell, typed=""):
    words = [sys.executable, "-m", "pointtransfer", "debug", cell]
    done = subprocess.run(words, cwd=folder, input=typed, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_breakpoint_fails_a_run_and_works_under_debug(tmp_path):
    write_boxes(tmp_path / "scans")
    grid = SMALL_GRID | {"source": "own", "targets": ["own"], "strategies": ["mine"]}
    plugins = {"mine": {"strategy": "mine.py"}}
    configure(
        tmp_path, scale="smoke", datasets={"own": {"path": "scans"}}, grid=grid, plugins=plugins
    )
    (tmp_path / "mine.py").write_text(STRATEGY)
    pointtransfer(tmp_path, "run", f"{CELL}/encoder.json")

    (tmp_path / "mine.py").write_text(STOPPING)
    before = contents(tmp_path / "results")
    assert "(Pdb) the width is 0.125" in debug(
        tmp_path, CELL, "print('the width is', encoder.width)\ncontinue\n"
    )
    scored = debug(tmp_path, f"{CELL}/own/svm/metrics.json")
    assert '"accuracy":' in scored and f"Making {CELL}/encoder.json" not in scored
    assert contents(tmp_path / "results") == before

    output = pointtransfer(tmp_path, "run", f"{CELL}/encoder.json", fails=True)
    assert f"works only under `pointtransfer debug {CELL}/encoder.json`" in output


def test_a_study_runs_from_python_and_gives_its_scores(in_tmp, capsys):
    grid = SMALL_GRID | {"targets": ["NA"], "strategies": ["scratch"]}
    datasets = {"NA": {"path": write_boxes(Path("scans"))}}
    table = pt.run({"scale": "smoke", "seeds": np.arange(2), "datasets": datasets, "grid": grid})
    accuracy = table[table.metric == "accuracy"]
    assert accuracy[["target", "seed", "status"]].values.tolist() == [
        ["NA", n, "ok"] for n in (0, 1)
    ]
    assert accuracy.value.between(50, 100).all() and "Report: " in capsys.readouterr().out
    assert pt.load_results("results/smoke").equals(table)

    with pytest.raises(pt.UserError, match="unknown key 'epoch'"):
        pt.run({"finetune": {"epoch": 3}})
    with pytest.raises(pt.UserError, match="does not exist"):
        pt.run({"datasets": {"own": {"path": "absent"}}, "grid": {"targets": ["own"]}})
    with pytest.raises(pt.UserError, match=r"there is no results/other/metrics\.csv"):
        pt.load_results("results/other")
