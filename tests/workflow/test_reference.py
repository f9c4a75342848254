"""results/reference/: its script, and that its results are those of its configs."""

import os
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest

from invented import rows
from pointtransfer.config.files import read_config
from pointtransfer.runner.plan import Plan
from runs import SMALL_GRID, command, configure
from studies import write_boxes

REFERENCE = Path(__file__).parents[2] / "results/reference"


@pytest.mark.parametrize(
    "study", sorted(one.parent.name for one in REFERENCE.glob("*/config.yaml"))
)
def test_the_results_have_a_real_score_for_each_cell_of_their_config(study, in_tmp):
    plan = Plan(read_config(REFERENCE / study / "config.yaml"))
    assert plan.config.name == study  # which is where the script looks
    planned = Counter(
        (c.encoder.family, c.encoder.strategy, c.protocol, c.encoder.seed, c.encoder.width, "real")
        for c in plan.report.metrics.shows
    )
    assert planned == Counter(
        (r["backbone"], r["strategy"], r["protocol"], int(r["seed"]), float(r["width"]), r["data"])
        for r in rows(REFERENCE / study / "metrics.csv")
    )


def test_the_script_keeps_tables_but_no_weights_and_ignores_the_checkouts_config(
    in_tmp, monkeypatch
):
    checkout = configure(in_tmp / "a checkout", seeds=[7])
    study = configure(
        checkout / "results/reference/tiny", name="tiny", scale="smoke", grid=SMALL_GRID
    )
    script = shutil.copy(REFERENCE / "run.sh", study.parent)
    write_boxes(checkout / "my copy")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    command(checkout, [script, "my copy", "--cores", "2"])
    scores = rows(study / "metrics.csv")
    assert {(row["seed"], row["classes"]) for row in scores} == {("0", "2")}
    assert {"grid.md", "grid.png"} <= {path.name for path in study.rglob("*")}
    assert not [*study.rglob("*.safetensors"), *study.rglob("*.html")]
