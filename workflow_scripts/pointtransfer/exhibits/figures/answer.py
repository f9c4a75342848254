"""The answer as a figure: the leading candidates' intervals, on validation and on test."""

import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D

from pointtransfer.cells.exhibits import AnswerFigure
from pointtransfer.core.resources import Resources
from pointtransfer.exhibits.comparisons import statistics
from pointtransfer.exhibits.figures.canvas import PAGE_INCHES, new_canvas, write_figure
from pointtransfer.exhibits.findings import ONE_SEED
from pointtransfer.exhibits.intervals import Sample
from pointtransfer.exhibits.notes import describe, notes
from pointtransfer.exhibits.ranking import BEHIND, Candidate, Ranking, rankings
from pointtransfer.exhibits.rows import data_kind, frame_of, rounded
from pointtransfer.exhibits.style import COLOURS, duration

MOST_ROWS = 20
INCHES_A_LINE = 0.11
SPLITS = ("validation", "test")
COLUMNS = ["target", "candidate", "split", "seed", "value", "data"]


def run(cell: AnswerFigure, resources: Resources) -> None:
    ranked = rankings(cell.transfers, cell.shows_test)
    rows = [
        [ranking.target.name, one.group.title, split, seeded.encoder.seed, rounded(value), data]
        for ranking in ranked
        for one in ranking.candidates[:MOST_ROWS]
        for data in [data_kind(one.group.first.generated)]
        for split in SPLITS
        if (sample := getattr(one, split))
        for seeded, value in zip(one.group.cells, sample.values, strict=True)
    ]
    write_figure(cell, lambda: draw(ranked), frame_of(rows, COLUMNS))


def draw(ranked: Sequence[Ranking]) -> Canvas:
    seeds = len(ranked[0].winner.group.cells)
    measured = "Means with 95% intervals; the cost is in brackets. "
    measured += f"Ticks mark the {seeds} seeds." if seeds > 1 else ONE_SEED
    footnote = notes([cell for ranking in ranked for cell in ranking.cells], measured)
    counts = [min(MOST_ROWS, len(ranking.candidates)) + 1 for ranking in ranked]
    labels = (_label(one) for ranking in ranked for one in ranking.candidates[:MOST_ROWS])
    row = INCHES_A_LINE * max(2, *(len(label.splitlines()) for label in labels))
    canvas = new_canvas(PAGE_INCHES, row * sum(counts) + 0.6 * len(ranked) + 0.9, footnote)
    across = 1 + any(ranking.winner.test for ranking in ranked)
    axes = canvas.subplots(
        len(ranked), across, sharex="row", sharey="row", squeeze=False, height_ratios=counts
    )
    for ranking, panels in zip(ranked, axes, strict=True):
        for panel, split in zip(panels, SPLITS, strict=False):
            _draw_panel(panel, ranking, split)
    marks: dict[str, dict[str, Any]] = {
        "Winner, or too close to tell": {"marker": "o"},
        "Behind on validation": {"marker": "o", "markerfacecolor": "white"},
        "Without pre-training": {"marker": "x", "markersize": 4},
    }
    handles = [Line2D([], [], color="0.2", ls="", label=k, **v) for k, v in marks.items()]
    canvas.legend(handles=handles, loc="outside upper center", ncols=3, handletextpad=0)
    return canvas


def _draw_panel(panel: Axes, ranking: Ranking, split: str) -> None:
    shown = ranking.candidates[:MOST_ROWS]
    for row, one in enumerate(shown):
        if sample := getattr(one, split):
            tint = COLOURS[one.group.first.encoder.strategy]
            _draw_sample(panel, row, sample, tint, ranking.verdicts[one] == BEHIND)
            if control := ranking.controls.get(one):
                panel.plot(getattr(control, split).mean, row, "x", color="0.2", markersize=4)
    panel.set_yticks(range(len(shown)), map(_label, shown), fontsize=6.5, linespacing=0.95)
    for label in panel.get_yticklabels()[:1]:
        label.set_fontweight("bold")
    total = len(ranking.candidates)
    heading = describe(ranking.target) + f", top {len(shown)} of {total}" * (total > len(shown))
    if split == "validation":
        panel.set_title(textwrap.fill(heading, 50), loc="right", fontsize=8, weight="bold")
    panel.set_ylim(len(shown) - 0.4, -0.6)
    panel.set_xlabel(f"{split.capitalize()} {ranking.metric_title} (%)", fontsize=7)
    panel.tick_params("y", length=0)
    panel.grid(axis="x", color="0.9", linewidth=0.6)


def _label(one: Candidate) -> str:
    return f"{textwrap.fill(one.group.title, 44, max_lines=3)} ({duration(one.group.seconds)})"


def _draw_sample(panel: Axes, row: int, sample: Sample, tint: str, is_hollow: bool) -> None:
    *_, low, high = statistics(sample)
    if low is not None and high is not None:
        panel.plot([low, high], [row, row], color=tint, linewidth=1.2)
    if len(sample.values) > 1:
        panel.plot(sample.values, [row] * len(sample.values), "|", color=tint, markersize=7)
    face = "white" if is_hollow else tint
    panel.plot(sample.mean, row, "o", color=tint, markerfacecolor=face, markersize=4.5)
