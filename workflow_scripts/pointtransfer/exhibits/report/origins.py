"""Where a report's numbers come from: the data, schedules, code and machines in its records."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from pointtransfer.cells.analysis import Analysis, Drift
from pointtransfer.cells.data import Selection
from pointtransfer.cells.training import Encoder
from pointtransfer.cells.transfer import Rescored, Transfer
from pointtransfer.config.schedules import Schedule
from pointtransfer.core.cell import Cell
from pointtransfer.core.records import read_brief
from pointtransfer.exhibits.divergence import finished
from pointtransfer.exhibits.notes import split_title
from pointtransfer.exhibits.style import dataset_title, title
from pointtransfer.exhibits.tables.markup import Layout
from pointtransfer.registry.catalogue import CATALOGUE

Served = list[tuple[str, str]]


class Use(NamedTuple):
    shapes: Selection
    purpose: str
    examples: int | str
    points: int
    scored_as: str = ""  # the name of the split, if it was scored


def uses(cells: Sequence[Transfer | Analysis], shows_test: bool) -> list[Use]:
    """What each dataset was used for, with the counts that the jobs saw.

    A cell on validation keeps test results too, which count only if an answer `shows_test`.
    """
    found = []
    for cell in finished(cells):
        if cell.encoder.source:
            record = read_brief(cell.encoder)
            dropped = record.get("dropped_frames")
            purpose = "pre-training" + f" (frames dropped: {dropped})" * (dropped is not None)
            found.append(Use(cell.encoder.source, purpose, record["shapes"], record["points"]))
        record = read_brief(cell)
        points = record["points"]
        if isinstance(cell, Analysis):
            found.append(Use(cell.shapes, "analysis", record["shapes"], points))
            continue
        found.append(Use(cell.fitted_on, "fitting", record.get("fitted_shapes", ""), points))
        found.append(
            Use(cell.scored_on, "scoring", record["scored_shapes"], points, split_title(cell))
        )
        if shows_test and (test := record.get("test")):
            tested = replace(cell.scored_on, splits=("test",))
            found.append(Use(tested, "scoring", test["scored_shapes"], points, "test"))
    return list(dict.fromkeys(found))


def datasets(used: Sequence[Use]) -> Layout:
    rows = {
        (
            *(
                dataset_title(shapes.name),
                _origin(shapes),
                purpose,
                scored_as or " + ".join(shapes.splits),
            ),
            *map(str, [len(shapes.classes) or "", examples, points or "all"]),
        )
        for shapes, purpose, examples, points, scored_as in used
    }
    numbers = ["Classes", "Examples", "Points, or pixels a side"]
    return _table(["Dataset", "Origin", "Used for", "Splits"], numbers, sorted(rows))


def _origin(shapes: Selection) -> str:
    if shapes.generated:
        return "generated"
    return f"real ({CATALOGUE[shapes.name].credit})" if shapes.name in CATALOGUE else "real"


def networks(encoders: Sequence[Encoder]) -> Layout:
    by_backbone = defaultdict(list)
    for encoder in encoders:
        by_backbone[encoder.family].append(encoder)
    columns = {
        "Seed numbers": "seed",
        "Share of the published width": "width",
        "Voxel on shapes": "voxel",
        "Regularised layer": "regularised_layer",
    }

    def values(own: list[Encoder], field: str) -> str:
        return ", ".join(map(str, sorted({getattr(one, field) for one in own} - {None})))

    columns = {heading: field for heading, field in columns.items() if values([*encoders], field)}
    rows = (
        [title(name), *(values(own, field) for field in columns.values())]
        for name, own in by_backbone.items()
    )
    return _table(["Backbone"], list(columns), rows)


def schedules(cells: Sequence[Transfer | Analysis]) -> dict[tuple[str, Schedule], Served]:
    """For each stage and schedule, the backbones and the strategies or targets that it served."""
    used: dict[tuple[str, Schedule], Served] = defaultdict(list)
    for shown in cells:
        cell = shown.tuned if isinstance(shown, Drift) else shown
        cell = cell.fitted if isinstance(cell, Rescored) else cell
        backbone = title(cell.encoder.family)
        if plan := cell.encoder.pretraining:
            used["Pre-training", plan.schedule].append((backbone, title(plan.objective)))
        if isinstance(cell, Transfer) and isinstance(cell.schedule, Schedule):
            target = dataset_title(cell.fitted_on.name)
            used[title(cell.protocol), cell.schedule].append((backbone, target))
    return used


def training(used: dict[tuple[str, Schedule], Served]) -> Layout:
    columns = {
        "Optimiser": "optimizer",
        "Precision": "precision",
        "Epochs": "epochs",
        "Batch": "batch_size",
        "Learning rate": "lr",
        "Weight decay": "weight_decay",
    }
    rows = (
        [
            stage,
            *(", ".join(dict.fromkeys(names)) for names in zip(*served, strict=True)),
            str(schedule.points or "all"),
            *(str(getattr(schedule, field)) for field in columns.values()),
        ]
        for (stage, schedule), served in used.items()
    )
    in_order = sorted(rows, key=lambda row: (row[0] != "Pre-training", row[0]))
    return _table(["Stage", "Backbones", "For"], ["Points", *columns], in_order)


def made_with(cells: Sequence[Cell]) -> Layout:
    """Each kind of fact, each value that it has among the records, and how many have that value."""
    counts: Counter[tuple[str, str]] = Counter()
    for record in map(read_brief, cells):
        about = record["provenance"]
        code = about["code"]
        commit = f", commit {code['commit']}" if code["commit"] else ""
        counts["Code", f"pointtransfer {code['version']}{commit}"] += 1
        counts["Day (UTC)", record["made"][:10]] += 1
        for kind in ("packages", "hardware"):
            facts = ", ".join(f"{name} {value}" for name, value in about[kind].items())
            counts[kind.capitalize(), facts] += 1
        counts.update(("Data checksum", f"{layout} {digest}") for layout, digest in about["data"])
    rows = ([*fact, str(count)] for fact, count in sorted(counts.items()))
    return _table(["What", "Value"], ["Jobs"], rows)


def _table(labels: list[str], headings: list[str], rows: Iterable[Sequence[str]]) -> Layout:
    return Layout(labels, [], headings, list(map(list, rows)), "")
