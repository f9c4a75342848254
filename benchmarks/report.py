"""Times the exhibits and the report on invented records of a large grid, in an empty folder.

Usage: cd "$(mktemp -d)" && python PATH/TO/benchmarks/report.py
"""

import json
import time
from pkgutil import resolve_name

import numpy as np

from pointtransfer.cells.answer import Final, Mistakes, Rival
from pointtransfer.cells.transfer import Svm, Transfer
from pointtransfer.core import provenance, records
from pointtransfer.core.cell import with_needs
from pointtransfer.core.resources import Resources
from pointtransfer.registry import components
from pointtransfer.runner.plan import Plan

SHAPES, CLASSES, EPOCHS = 2468, 40, 200  # as for ModelNet40 at the paper scale
GRID = {"strategies": components.STRATEGY_NAMES, "targets": "modelnet40, modelnet10, scanobjectnn"}
IDS = [f"shape_{number:04}" for number in range(SHAPES)]
rng = np.random.default_rng(0)


def outcome(shapes, skill):
    labels = np.arange(shapes) % CLASSES
    predicted = np.where(rng.random(shapes) < skill, labels, labels - 1)
    listed = {"ids": IDS[:shapes], "labels": labels.tolist(), "predicted": predicted.tolist()}
    return listed | {"metrics": {"accuracy": 100 * skill}, "scored_shapes": shapes}


def invent(cell, about):
    record = {"format": records.FORMAT, "digest": cell.digest, "made": "2000-01-01"}
    code = about["code"] | {"digest": cell.fingerprint, "files": {}}  # so that none counts as kept
    record["provenance"] = about | {"code": code}
    record |= {"seconds": 60, "shapes": 9, "fitted_shapes": 9, "points": 1024, "strips": []}
    if cell.target.name != "features.json" and not isinstance(cell, Svm):
        losses = 3 / np.sqrt(1 + np.arange(EPOCHS)) + rng.uniform(0, 0.3)
        record["history"] = [{"invented": loss} for loss in losses.tolist()]
    if isinstance(cell, Final):
        record["fitted_splits"] = ["train"]
    if isinstance(cell, Transfer | Rival):
        strategy = cell.encoder.strategy if isinstance(cell, Transfer) else ""
        skill = 0.6 + 0.01 * len(strategy) + 0.01 * len(cell.protocol)
        record |= outcome(1000, skill) | {"test": outcome(SHAPES, skill), "classes": IDS[:CLASSES]}
    cell.target.parent.mkdir(parents=True, exist_ok=True)
    cell.target.write_text(json.dumps(record))


if __name__ == "__main__":
    settings = {"scale": "smoke", "seeds": range(5), "score_on": "validation", "grid": GRID}
    report = Plan(settings | {"exhibits": "answer, grid"}).report
    about = provenance.of(report.metrics.shows[0])
    pictured = [one for one in report.exhibits if isinstance(one, Mistakes)]  # these need shapes
    object.__setattr__(report, "exhibits", tuple(e for e in report.exhibits if e not in pictured))
    for cell in [*with_needs(c for e in report.exhibits for c in e.needs), report.samples]:
        if not cell.shared:
            invent(cell, about)
    print(f"{len(report.metrics.shows)} cells")
    for cell in (*report.exhibits, report.claims, report.metrics, report):
        records._brief.cache_clear()  # each is a process of its own in a run
        began = time.process_time()
        resolve_name(cell.job)(cell, Resources())
        print(f"{type(cell).__name__}: {time.process_time() - began:.1f} s of CPU")
    print(f"report.html: {report.file.stat().st_size / 1e6:.1f} MB")
