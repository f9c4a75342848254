"""Average precision by class: a row for each strategy and criterion."""

from itertools import product

from pointtransfer.cells.exhibits import Table
from pointtransfer.core.records import read_brief
from pointtransfer.core.resources import Resources
from pointtransfer.exhibits.divergence import OK
from pointtransfer.exhibits.seed_groups import SeedGroup, seed_groups_of
from pointtransfer.exhibits.style import class_title, title
from pointtransfer.exhibits.summary import Summary, as_entry, as_numbers
from pointtransfer.exhibits.tables.markup import Layout
from pointtransfer.exhibits.tables.scores import write_table
from pointtransfer.tasks.detection.kitti_ap import DIFFICULTIES

CRITERIA = {"25": "IoU 0.25", "50": "IoU 0.5", "3d": "3D", "bev": "Bird's-eye"}


def run(cell: Table, resources: Resources) -> None:
    summary, first = Summary(cell.transfers), cell.transfers[0]
    criteria = [metric.removeprefix("map") for metric in first.metrics]
    classes, has_levels = first.scored_on.classes, "3d" in criteria  # of difficulty
    columns, spans = list(classes), [("Mean", 1), ("Class", len(classes))]
    headings = ["All", *map(class_title, classes)]
    if has_levels:
        columns = [f"{name}/{level}" for name in classes for level in DIFFICULTIES]
        spans = [("Mean", 1), *((name, len(DIFFICULTIES)) for name in classes)]
        headings = ["Moderate", *[level.capitalize() for level in DIFFICULTIES] * len(classes)]

    numbers, body = [], []
    for criterion, group in product(criteria, seed_groups_of(cell.transfers)):
        metrics = {"mean": f"map{criterion}"} | {name: f"ap{criterion}/{name}" for name in columns}
        entries = {name: _by_seed(group, metric) for name, metric in metrics.items()}
        (means, spreads), encoder = as_numbers(entries), group.first.encoder
        names = {"backbone": encoder.family, "strategy": encoder.strategy, "criterion": criterion}
        status = {"status": group.divergence or OK}
        numbers.append(names | means | summary.about(encoder.family) | spreads | status)
        mean, *by_class = map(as_entry, entries.values())
        labels = CRITERIA[criterion], title(encoder.strategy)
        body.append([*labels, group.divergence or mean, *by_class])
    caption = " ".join([cell.caption, *summary.notes])
    if has_levels and summary.split == "validation":
        caption += " Validation frames share drives with training, and with pre-training."
    write_table(cell, numbers, [Layout(["Criterion", "Strategy"], spans, headings, body, caption)])


def _by_seed(group: SeedGroup, metric: str) -> list[float]:
    """A class with no true box has no value, and nor has a group with a diverged seed."""
    measured = [read_brief(cell)["metrics"] for cell in group.cells if not group.diverged]
    return [metrics[metric] for metrics in measured if metric in metrics]
