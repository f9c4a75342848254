"""Records for cells that were never trained, so that exhibits can be tested quickly."""

import csv

import numpy as np

from pointtransfer.core.cell import Result
from pointtransfer.core.files import write_text
from pointtransfer.core.records import divergence_of, write_divergence, write_record
from studies import make, smoke


def invented_accuracy(cell):
    encoder = cell.encoder
    return (
        len(encoder.strategy) + 20 * (cell.layer == "last") + len(encoder.backbone) + encoder.seed
    )


def bare_metrics(cell):
    return {"metrics": dict.fromkeys(cell.metrics, invented_accuracy(cell)), "scored_shapes": 4}


def predictions(right, shapes=100):
    """The first `right` of the shapes are right."""
    predicted = (np.arange(shapes) >= right).astype(int).tolist()
    scores = {"metrics": {"accuracy": 100 * right / shapes}, "scored_shapes": shapes}
    return scores | {"labels": [0] * shapes, "predicted": predicted}


def invent(cell, **measured):
    for need in cell.needs:
        if not need.shared and not need.target.exists():
            invent(need, shapes=9, points=64, seconds=100)
    for path in (*cell.outputs, *cell.extras):
        write_text(path, "")
    write_record(cell, **measured)


def scored(outcome=bare_metrics, **settings):
    """A plan whose cells have records, though nothing was trained."""
    plan = smoke(**settings)
    for cell in plan.report.metrics.shows:
        invent(cell, fitted_shapes=5, points=64, classes=["a", "b"], seconds=1, **outcome(cell))
    invent_finals(plan.report, outcome)
    return plan


def invent_finals(report, outcome):
    """For an answer. Its rivals get every shape wrong."""

    def all_wrong(scores):
        lost = {"metrics": dict.fromkeys(scores["metrics"], 0)}
        lost |= {"predicted": [int(not n) for n in scores["labels"]]} if "labels" in scores else {}
        return scores | lost | ({"test": all_wrong(scores["test"])} if "test" in scores else {})

    for final in {one for exhibit in report.exhibits for one in getattr(exhibit, "finals", ())}:
        for rival in final.rivals:
            invent(rival, **{"classes": ["a", "b"]} | all_wrong(outcome(final.transfers[0])))
        invent(final, fitted_shapes=5, fitted_splits=["train"])


def invent_all(cells, outcome, diverges):
    """Records for the cells and their inputs. Divergence spreads to what is made from a cell."""
    for cell in cells:
        if isinstance(cell, Result) and not cell.target.exists():
            inputs = [need for need in cell.needs if isinstance(need, Result)]
            invent_all(inputs, outcome, diverges)
            if diverges(cell) or any(map(divergence_of, inputs)):
                write_divergence(cell, "the loss was not finite")
            else:
                invent(cell, **outcome(cell))


def present(plan):
    invent(plan.report.samples, strips=[])
    make(plan.report)
    return plan.results


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))
