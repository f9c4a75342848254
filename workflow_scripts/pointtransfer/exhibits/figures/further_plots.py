"""What each further figure plots: its points, from its cells' records, and its words."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from pointtransfer.cells.analysis import Drift
from pointtransfer.cells.exhibits import Exhibit
from pointtransfer.cells.transfer import InnerSvms, Transfer
from pointtransfer.config.schedules import Schedule
from pointtransfer.core.records import divergence_of, read_brief
from pointtransfer.exhibits.divergence import C, finished
from pointtransfer.exhibits.metrics import score_of

Place = tuple[float | None, float | None]  # x and y


class Point(NamedTuple):
    cell: Transfer  # the score, or for a CKA the fine-tuning
    x: float | None  # None if only a cell that diverged could have told
    y: float | None
    diverged: bool = False


class Axis(NamedTuple):
    column: str  # in the CSV
    label: str


class Plot(NamedTuple):
    points: Callable[[Exhibit], Iterator[Point]]
    x: Axis
    y: Axis
    remarks: Callable[[Exhibit], list[str]]


def _points(cells: Iterable[C], places: Callable[[C], Iterable[Place]]) -> Iterator[Point]:
    """At the `places` of each cell that has measurements. Any other has one point, and no place."""
    for cell in cells:
        shown = cell.tuned if isinstance(cell, Drift) else cell
        assert isinstance(shown, Transfer)
        if divergence_of(cell):
            yield Point(shown, None, None, diverged=True)
        else:
            yield from (Point(shown, x, y) for x, y in places(cell))


def _accuracies(exhibit: Exhibit, x_of: Callable[[Transfer], float | None]) -> Iterator[Point]:
    return _points(exhibit.transfers, lambda cell: [(x_of(cell), score_of(cell, "accuracy"))])


def _layers(exhibit: Exhibit) -> Iterator[Point]:
    inner = finished(cell for cell in exhibit.transfers if isinstance(cell, InnerSvms))
    depths = {cell.encoder.backbone: read_brief(cell)["depth"] for cell in inner}

    def places(cell: Transfer) -> list[Place]:
        if not cell.layer:
            return [(int(layer), y) for layer, y in read_brief(cell)["accuracy_by_layer"].items()]
        layer = 1 if cell.layer == "first" else depths.get(cell.encoder.backbone)
        return [(layer, score_of(cell, "accuracy"))]

    return _points(exhibit.transfers, places)


def _drift(exhibit: Exhibit) -> Iterator[Point]:
    return _points(exhibit.analyses, lambda cell: enumerate(read_brief(cell)["cka"], start=1))


def _labels(exhibit: Exhibit) -> Iterator[Point]:
    return _accuracies(exhibit, lambda cell: read_brief(cell)["fitted_shapes"])


def _density(exhibit: Exhibit) -> Iterator[Point]:
    def points(cell: Transfer) -> int:
        record = read_brief(cell)
        return record.get("scored_points", record["points"])

    return _accuracies(exhibit, points)


def _compute(exhibit: Exhibit) -> Iterator[Point]:
    counts = {
        (c.encoder.folder.parent, c.shapes): read_brief(c) for c in finished(exhibit.analyses)
    }

    def operations(cell: Transfer) -> int | None:
        assert isinstance(cell.schedule, Schedule)
        if not (a_shape := counts.get((cell.encoder.folder.parent, cell.fitted_on))):
            return None
        spent = a_shape["finetune"] * read_brief(cell)["fitted_shapes"] * cell.schedule.epochs
        if plan := cell.encoder.pretraining:
            spent += a_shape["pretrain"] * read_brief(cell.encoder)["shapes"] * plan.schedule.epochs
        return round(spent)

    return _accuracies(exhibit, operations)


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
    if not plan or not plan.spec.needs_labels:
        return False
    is_one_dataset = plan.source.prepared.origin == target.prepared.origin
    return is_one_dataset and bool({*plan.source.classes} & {*target.classes})


def _of_compute(exhibit: Exhibit) -> list[str]:
    lines = [
        "Floating-point operations in the matrix products of pre-training and fine-tuning. "
        "Each marker is a whole fine-tuning of its own length."
    ]
    if any(cell.encoder.outside or cell.encoder.shipped for cell in exhibit.transfers):
        lines.append("What it took to train outside or shipped weights is not counted.")
    return lines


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
        _of_compute,
    ),
}
