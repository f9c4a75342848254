"""Words for the seeds, points and schedules of an exhibit, which may differ by backbone."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from pointtransfer.cells.analysis import Analysis, Drift
from pointtransfer.cells.transfer import Rescored, Transfer
from pointtransfer.config.schedules import Schedule
from pointtransfer.exhibits.style import title


def seeds_of(cells: Iterable[Transfer | Analysis]) -> dict[str, int]:
    seeds = defaultdict(set)
    for cell in cells:
        seeds[cell.encoder.family].add(cell.encoder.seed)
    return {backbone: len(own) for backbone, own in seeds.items()}


def seeds_said(cells: Iterable[Transfer | Analysis], spread: str = "standard deviation") -> str:
    counts = seeds_of(cells)
    if each := listed(counts):
        return f"mean and {spread} over seeds, of which there are: {each}"
    (count,) = set(counts.values())
    return f"mean and {spread} of {count} seeds" if count > 1 else "one seed"


def points_said(cells: Sequence[Transfer | Analysis]) -> list[str]:
    """Those of pre-training if there is any, and only if they depend on the backbone alone."""
    pairs = [
        (cell.encoder.family, plan.schedule.points)
        for cell in cells
        if (plan := cell.encoder.pretraining)
    ] or [
        (cell.encoder.family, cell.schedule.points)
        for cell in cells
        if isinstance(cell, Transfer) and cell.task.holds == "shapes"
    ]
    return _said("Points a shape", pairs)


def schedules_said(cells: Sequence[Transfer | Analysis]) -> list[str]:
    """A sentence for each stage whose length, or learning rate, depends on the backbone alone."""
    stages: dict[str, set[tuple[str, Schedule]]] = defaultdict(set)
    for shown in cells:
        cell, backbone = shown.tuned if isinstance(shown, Drift) else shown, shown.encoder.family
        cell = cell.fitted if isinstance(cell, Rescored) else cell
        if plan := cell.encoder.pretraining:
            stages["pre-training"].add((backbone, plan.schedule))
        if isinstance(cell, Transfer) and isinstance(cell.schedule, Schedule):
            stage = "the probe" if cell.protocol_spec.frozen else "fine-tuning"
            stage += f" on {cell.task.subject}" * (not cell.task.classifies_shapes)
            stages[stage].add((backbone, cell.schedule))
    return [
        sentence
        for stage, pairs in stages.items()
        for said, key in (("Epochs", "epochs"), ("Learning rate", "lr"))
        for sentence in _said(f"{said} of {stage}", sorted((b, getattr(s, key)) for b, s in pairs))
    ]


def _said(setting: str, pairs: Sequence[tuple[str, float]]) -> list[str]:
    each = listed(dict(pairs)) if len(dict(pairs)) == len(set(pairs)) else ""
    return [f"{setting}: {each}."] * bool(each)


def listed(by_backbone: Mapping[str, object]) -> str:
    """Empty if all are equal."""
    each = ", ".join(f"{title(backbone)} {value}" for backbone, value in by_backbone.items())
    return each if len(set(by_backbone.values())) > 1 else ""
