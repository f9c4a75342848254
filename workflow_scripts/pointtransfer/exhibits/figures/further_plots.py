"""What each further figure plots: its points, from its cells' records, and its words."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from pointtransfer.cells.analysis import Drift
from pointtransfer.cells.exhibits import Exhibit
from pointtransfer.cells.training import InnerSvms, Transfer
from pointtransfer.config.schema import Schedule
from pointtransfer.core.records import read_brief
from pointtransfer.exhibits.metrics import score_of


class Point(NamedTuple):
    cell: Transfer  # the score, or for a CKA the fine-tuning
    x: float
    y: float | None


class Axis(NamedTuple):
    column: str  # in the CSV
    label: str


class Plot(NamedTuple):
    points: Callable[[Exhibit], Iterator[Point]]
    x: Axis
    y: Axis
    remarks: Callable[[Exhibit], list[str]]


def _layers(exhibit: Exhibit) -> Iterator[Point]:
    inner = [cell for cell in exhibit.transfers if isinstance(cell, InnerSvms)]
    depths = {cell.encoder.backbone: read_brief(cell)["depth"] for cell in inner}
    for cell in exhibit.transfers:
        if cell.layer:
            depth = depths[cell.encoder.backbone]
            yield Point(cell, 1 if cell.layer == "first" else depth, score_of(cell, "accuracy"))
        else:
            for layer, accuracy in read_brief(cell)["accuracy_by_layer"].items():
                yield Point(cell, int(layer), accuracy)


def _drift(exhibit: Exhibit) -> Iterator[Point]:
    for cell in exhibit.analyses:
        assert isinstance(cell, Drift)
        for layer, cka in enumerate(read_brief(cell)["cka"], start=1):
            yield Point(cell.tuned, layer, cka)


def _labels(exhibit: Exhibit) -> Iterator[Point]:
    for cell in exhibit.transfers:
        yield Point(cell, read_brief(cell)["fitted_shapes"], score_of(cell, "accuracy"))


def _density(exhibit: Exhibit) -> Iterator[Point]:
    for cell in exhibit.transfers:
        record = read_brief(cell)
        yield Point(cell, record.get("scored_points", record["points"]), score_of(cell, "accuracy"))


def _compute(exhibit: Exhibit) -> Iterator[Point]:
    counts = {(c.encoder.folder.parent, c.shapes): read_brief(c) for c in exhibit.analyses}
    for cell in exhibit.transfers:
        assert isinstance(cell.schedule, Schedule)
        a_shape = counts[cell.encoder.folder.parent, cell.fitted_on]
        spent = a_shape["finetune"] * read_brief(cell)["fitted_shapes"] * cell.schedule.epochs
        if plan := cell.encoder.pretraining:
            spent += a_shape["pretrain"] * read_brief(cell.encoder)["shapes"] * plan.schedule.epochs
        yield Point(cell, round(spent), score_of(cell, "accuracy"))


def _of_labels(exhibit: Exhibit) -> list[str]:
    lines = ["A seed's subsets are nested and stratified, and the same for every strategy."]
    trained = (cell.few_labels for cell in exhibit.transfers if cell.protocol_spec.trains)
    if few := next(filter(None, trained), None):
        steps = "as many steps as" if few.steps == 1 else f"at least {few.steps:.0%} of the steps"
        lines.append(
            f"Training takes {steps} with every label."
            if few.steps
            else "Fewer labels mean fewer steps."
        )
    if any(map(_was_taught_on_its_target, exhibit.transfers)):
        lines.append("Supervised pre-training has already seen labels of the target's shapes.")
    return lines


def _was_taught_on_its_target(cell: Transfer) -> bool:
    plan, target = cell.encoder.pretraining, cell.fitted_on
    if not plan or plan.objective != "supervised":
        return False
    is_one_dataset = plan.source.prepared.origin == target.prepared.origin
    return is_one_dataset and bool({*plan.source.classes} & {*target.classes})


def _always(remark: str) -> Callable[[Exhibit], list[str]]:
    return lambda exhibit: [remark]


LAYER, ACCURACY = Axis("layer", "Layer"), Axis("accuracy", "Accuracy (%)")
PLOTS = {
    "further_layers": Plot(_layers, LAYER, ACCURACY, _always("The control is not trained at all.")),
    "further_drift": Plot(
        _drift,
        LAYER,
        Axis("cka", "CKA"),
        _always("Linear CKA of pooled features before and after fine-tuning; 1 is no move."),
    ),
    "further_labels": Plot(_labels, Axis("labels", "Labelled shapes"), ACCURACY, _of_labels),
    "further_density": Plot(
        _density,
        Axis("points", "Points a shape"),
        ACCURACY,
        _always("Each model is fitted on the densest clouds alone."),
    ),
    "further_compute": Plot(
        _compute,
        Axis("operations", "Operations"),
        ACCURACY,
        _always(
            "Floating-point operations in the matrix products of pre-training and fine-tuning. "
            "Each marker is a whole fine-tuning of its own length."
        ),
    ),
}
