"""Average precision by class: a row for each strategy and criterion."""

from pointtransfer.cells.exhibits import Table
from pointtransfer.core.records import read_brief
from pointtransfer.core.resources import Resources
from pointtransfer.exhibits.rows import data_kind
from pointtransfer.exhibits.seed_groups import SeedGroup, seed_groups_of
from pointtransfer.exhibits.style import class_title, title
from pointtransfer.exhibits.summary import Summary, as_entry, as_numbers
from pointtransfer.exhibits.tables.markup import Layout
from pointtransfer.exhibits.tables.scores import write_table
from pointtransfer.tasks.detection.kitti_ap import DIFFICULTIES

CRITERIA = {"25": "IoU 0.25", "50": "IoU 0.5", "3d": "3D", "bev": "Bird's-eye"}


def run(cell: Table, resources: Resources) -> None:
    summary, arms, first = (
        Summary(cell.transfers),
        seed_groups_of(cell.transfers),
        cell.transfers[0],
    )
    criteria = [metric.removeprefix("map") for metric in first.metrics]
    classes, is_kitti = first.scored_on.classes, "3d" in criteria
    columns = (
        [f"{c}/{level}" for c in classes for level in DIFFICULTIES] if is_kitti else [*classes]
    )
    values = {
        (arm, criterion): [
            _by_seed(arm, metric)
            for metric in (f"map{criterion}", *(f"ap{criterion}/{name}" for name in columns))
        ]
        for criterion in criteria
        for arm in arms
    }

    about = [summary.split, len(arms[0].cells), data_kind(summary.generated)]
    names = ["mean", *columns]
    numbers: list[list[object]] = [
        ["backbone", "strategy", "criterion", *names, "split", "seeds", "data"]
    ]
    numbers[0] += [f"{name}/sd" for name in names]
    for (arm, criterion), row in values.items():
        means, spreads = as_numbers(row)
        encoder = arm.first.encoder
        numbers.append([encoder.family, encoder.strategy, criterion, *means, *about, *spreads])

    spans = [("Mean", 1), ("Class", len(classes))]
    headings = ["All", *map(class_title, classes)]
    if is_kitti:
        spans = [("Mean", 1), *((name, len(DIFFICULTIES)) for name in classes)]
        headings = ["Moderate", *[level.capitalize() for level in DIFFICULTIES] * len(classes)]
    body = [
        [CRITERIA[criterion], title(arm.first.encoder.strategy), *map(as_entry, row)]
        for (arm, criterion), row in values.items()
    ]
    sizes = "Frames: {fitted_shapes} trained on, {scored_shapes} scored."
    caption = " ".join([cell.caption, *summary.notes, sizes.format_map(read_brief(first))])
    if is_kitti and summary.split == "validation":
        caption += " Validation frames share drives with training, and with pre-training."
    write_table(cell, numbers, [Layout(["Criterion", "Strategy"], spans, headings, body, caption)])


def _by_seed(arm: SeedGroup, metric: str) -> list[float]:
    """A class with no true box has no value."""
    measured = [read_brief(cell)["metrics"] for cell in arm.cells]
    return [metrics[metric] for metrics in measured if metric in metrics]
