"""The answer as a figure: the leading candidates' intervals, on validation and on test."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D

from pointtransfer.cells.answer import AnswerFigure
from pointtransfer.core.resources import Resources
from pointtransfer.exhibits.comparisons import statistics
from pointtransfer.exhibits.divergence import OK
from pointtransfer.exhibits.figures.canvas import PAGE_INCHES, new_canvas, write_figure
from pointtransfer.exhibits.findings import ONE_SEED
from pointtransfer.exhibits.intervals import Sample
from pointtransfer.exhibits.notes import describe, notes
from pointtransfer.exhibits.ranking import BEHIND, SPLITS, Group, Ranking, RivalGroup
from pointtransfer.exhibits.rows import data_kind, frame_of, rounded
from pointtransfer.exhibits.style import COLOURS, duration, metric_title

MOST_ROWS, MOST_DIVERGED = 20, 5
INCHES_A_LINE = 0.11
RIVAL_COLOUR = "black"
COLUMNS = ["target", "candidate", "split", "seed", "value", "data", "status"]


def run(cell: AnswerFigure, resources: Resources) -> None:
    ranked = list(map(Ranking, cell.finals))
    rows = [row for ranking in ranked for one in _shown(ranking) for row in _rows(ranking, one)]
    write_figure(cell, lambda: draw(ranked), frame_of(rows, COLUMNS))


def _shown(ranking: Ranking) -> list[Group]:
    """The leaders, the best rival of each kind, and some of those that diverged."""
    rivals = filter(None, map(ranking.best_rival, (True, False)))
    shown = {*ranking.candidates[:MOST_ROWS], *rivals}
    leaders = [one.group for one in ranking.candidates if one in shown]
    return leaders + ranking.diverged[:MOST_DIVERGED]


def _rows(ranking: Ranking, group: Group) -> Iterator[list[object]]:
    names, data = [ranking.target.name, group.title], data_kind(group.first.generated)
    one = ranking.candidate_of(group)
    for split in SPLITS[: 1 + ranking.has_test]:
        values = getattr(one, split).values if one else [None] * len(group.cells)
        for seed, value in zip(group.seeds, values, strict=True):
            yield [*names, split, seed, rounded(value), data, group.divergence or OK]


def draw(ranked: Sequence[Ranking]) -> Canvas:
    seeds = len(ranked[0].groups[0].cells)
    measured = "Means with 95% intervals; the cost is in brackets. "
    measured += f"Ticks mark the {seeds} seeds." if seeds > 1 else ONE_SEED
    footnote = notes([cell for ranking in ranked for cell in ranking.cells], measured)
    counts = [len(_shown(ranking)) + 1 for ranking in ranked]
    labels = (_label(group) for ranking in ranked for group in _shown(ranking))
    row = INCHES_A_LINE * max(2, *(len(label.splitlines()) for label in labels))
    canvas = new_canvas(PAGE_INCHES, row * sum(counts) + 0.6 * len(ranked) + 0.9, footnote)
    across = 1 + any(ranking.has_test for ranking in ranked)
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
    shown = _shown(ranking)
    for row, group in enumerate(shown):
        if not (one := ranking.candidate_of(group)):
            at = panel.get_yaxis_transform()
            panel.text(0.03, row, group.divergence, va="center", fontsize=6.5, transform=at)
        elif sample := getattr(one, split):
            is_rival = isinstance(group, RivalGroup)
            tint = RIVAL_COLOUR if is_rival else COLOURS[group.first.encoder.strategy]
            _draw_sample(panel, row, sample, tint, ranking.verdicts[one] == BEHIND)
            if control := ranking.control_of(group):
                panel.plot(getattr(control, split).mean, row, "x", color="0.2", markersize=4)
    panel.set_yticks(range(len(shown)), map(_label, shown), fontsize=6.5, linespacing=0.95)
    if labels := panel.get_yticklabels():
        labels[0].set_fontweight("bold")
    total, diverged = len(ranking.candidates), len(ranking.diverged)
    heading = describe(ranking.target) + f", top {MOST_ROWS} of {total}" * (total > MOST_ROWS)
    heading += f"; {diverged} diverged, {MOST_DIVERGED} shown" * (diverged > MOST_DIVERGED)
    if split == "validation":
        panel.set_title(textwrap.fill(heading, 50), loc="right", fontsize=8, weight="bold")
    panel.set_ylim(len(shown) - 0.4, -0.6)
    panel.set_xlabel(f"{split.capitalize()} {metric_title(ranking.metric)} (%)", fontsize=7)
    panel.tick_params("y", length=0)
    panel.grid(axis="x", color="0.9", linewidth=0.6)


def _label(group: Group) -> str:
    return f"{textwrap.fill(group.title, 44, max_lines=3)} ({duration(group.seconds)})"


def _draw_sample(panel: Axes, row: int, sample: Sample, tint: str, is_hollow: bool) -> None:
    *_, low, high = statistics(sample)
    if low is not None and high is not None:
        panel.plot([low, high], [row, row], color=tint, linewidth=1.2)
    if len(sample.values) > 1:
        panel.plot(sample.values, [row] * len(sample.values), "|", color=tint, markersize=7)
    face = "white" if is_hollow else tint
    panel.plot(sample.mean, row, "o", color=tint, markerfacecolor=face, markersize=4.5)
