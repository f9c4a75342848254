"""Training curves as small SVG panels, which stay light and sharp for thousands of cells."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np

from pointtransfer.cells.training import Encoder
from pointtransfer.cells.transfer import VALIDATION_ACCURACY, Transfer
from pointtransfer.core.cell import Cell
from pointtransfer.core.records import divergence_of, read_brief
from pointtransfer.exhibits.collapse import LEAST
from pointtransfer.exhibits.divergence import divergence_said
from pointtransfer.exhibits.notes import describe
from pointtransfer.exhibits.seed_groups import seed_groups_of
from pointtransfer.exhibits.style import COLOURS, dataset_title, spelt, title

WIDTH, HEIGHT = 240, 110
MOST_EPOCHS = 30  # that a line passes through
DASHES = ("", "5 2", "1 2", "6 2 1 2")


class Curve(NamedTuple):
    label: str
    strategy: str
    losses: np.ndarray  # (seeds, epochs)


class Line(NamedTuple):
    label: str
    colour: str
    dashes: str
    mean: str  # SVG points
    band: str  # from the least to the most of the seeds


class Panel(NamedTuple):
    heading: str
    epochs: int
    low: float
    high: float
    lines: list[Line]


class Stage(NamedTuple):
    panels: list[Panel]
    diverged: list[str]  # a sentence for each curve that is missing


def stages(encoders: Iterable[Encoder], cells: Iterable[Transfer]) -> dict[str, Stage]:
    """For each stage and dataset, a panel for each backbone and each loss or accuracy."""
    found: dict[str, dict[str, list[Curve]]] = defaultdict(lambda: defaultdict(list))
    diverged: dict[str, list[str]] = defaultdict(list)

    def add(stage: str, seeds: Sequence[Cell], encoder: Encoder, variant: dict[str, str]) -> None:
        histories = [read_brief(cell).get("history") or [{}] for cell in seeds]
        label = ", ".join(filter(None, [title(encoder.strategy), spelt(variant, ", ")]))
        if said := divergence_said([divergence_of(cell) for cell in seeds]):
            diverged[stage].append(f"{title(encoder.family)}, {label}: {said}.")
            return
        for loss in (name for name in histories[0][0] if name not in LEAST):
            losses = np.array([[epoch[loss] for epoch in history] for history in histories])
            unit = " (%)" if loss == VALIDATION_ACCURACY else " loss"
            heading = f"{title(encoder.family)}: {loss.replace('_', ' ')}{unit}"
            found[stage][heading].append(Curve(label, encoder.strategy, losses))

    by_seed = defaultdict(list)
    for encoder in (one for one in encoders if one.source_name):
        by_seed[encoder.folder.parent].append(encoder)
    for first, *rest in by_seed.values():
        source = describe(first.source) if first.source else dataset_title(first.source_name)
        held_out = bool(first.pretraining and first.pretraining.holds_out_validation)
        stage = f"Pre-training on {source}" + ", with validation held out" * held_out
        add(stage, [first, *rest], first, _marks_in_path(first))
    groups = seed_groups_of(cell for cell in cells if cell.protocol_spec.trains)
    sources = {group.first.encoder.source_name for group in groups} - {""}
    for group in groups:
        cell, variant = group.first, group.variant
        stage = f"{title(cell.protocol)} on {describe(cell.fitted_on)}"
        stage += ", with validation held out" * bool(variant.pop("split", None))
        if len(sources) > 1 and not group.is_control:
            variant["source"] = cell.encoder.source_name
        add(stage, group.cells, cell.encoder, variant)
    return {
        stage: Stage([_panel(*pair) for pair in found[stage].items()], diverged[stage])
        for stage in [*found, *diverged]
    }


def _marks_in_path(encoder: Encoder) -> dict[str, str]:
    """Of its backbone and its strategy, swept values among them."""
    marks = (mark for part in encoder.folder.parts[-3:-1] for mark in part.split("@")[1:])
    return {key: value for key, _, value in (mark.partition("=") for mark in marks)}


def _panel(heading: str, curves: list[Curve]) -> Panel:
    epochs = max(curve.losses.shape[1] for curve in curves)
    low = min(curve.losses.min() for curve in curves)
    high = max(curve.losses.max() for curve in curves)

    def points(places: np.ndarray, losses: np.ndarray) -> list[str]:
        xs = WIDTH * places / max(1, epochs - 1)
        ys = HEIGHT * (high - losses[places]) / (high - low or 1)
        return [f"{x:.0f},{y:.0f}" for x, y in zip(xs.tolist(), ys.tolist(), strict=True)]

    dashes = {curve.strategy: cycle(DASHES) for curve in curves}
    lines = []
    for label, strategy, losses in curves:
        places = np.linspace(0, losses.shape[1] - 1, MOST_EPOCHS).round().astype(int)
        places = np.unique(places) if losses.shape[1] > 1 else places[:2]  # one epoch is a dot
        band = points(places, losses.max(0)) + points(places[::-1], losses.min(0))
        mean, outline = " ".join(points(places, losses.mean(0))), " ".join(band * (len(losses) > 1))
        lines.append(Line(label, COLOURS[strategy], next(dashes[strategy]), mean, outline))
    return Panel(heading, epochs, low, high, lines)
