"""A line for each strategy, in a panel for each backbone, target and protocol."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import cycle, product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from pointtransfer.cells.exhibits import Figure
from pointtransfer.core.resources import Resources
from pointtransfer.exhibits.by_backbone import seeds_said
from pointtransfer.exhibits.collapse import collapses
from pointtransfer.exhibits.divergence import DIVERGED, OK, divergence_said
from pointtransfer.exhibits.figures.canvas import (
    PAGE_INCHES,
    mark_diverged,
    new_canvas,
    write_figure,
)
from pointtransfer.exhibits.figures.further_plots import LAYER, PLOTS, Point
from pointtransfer.exhibits.notes import describe, notes
from pointtransfer.exhibits.rows import data_kind, frame_of, names_of
from pointtransfer.exhibits.seed_groups import seed_groups_of
from pointtransfer.exhibits.style import COLOURS, title
from pointtransfer.registry.components import SCRATCH

LEAST_PANEL_INCHES, ROW_INCHES = 1.1, 1.6


def run(cell: Figure, resources: Resources) -> None:
    plot = PLOTS[cell.name]
    points = list(plot.points(cell))
    rows = frame_of(
        names_of(shown)
        | {"split": shown.scored_on.splits[0], "seed": shown.encoder.seed}
        | {"data": data_kind(shown.generated), plot.x.column: x, plot.y.column: y and round(y, 4)}
        | {"status": DIVERGED if diverged else OK}
        for shown, x, y, diverged in points
    )
    write_figure(cell, lambda: draw(cell, points), rows)


def draw(cell: Figure, points: Sequence[Point]) -> Canvas:
    plot, cells = PLOTS[cell.name], [point.cell for point in points]
    panels = defaultdict(list)
    for point in points:
        task = point.cell.scored_on
        panels[(describe(task), point.cell.protocol), point.cell.encoder.family].append(point)
    tasks, backbones = (list(dict.fromkeys(part)) for part in zip(*panels, strict=True))
    markers = dict(zip(dict.fromkeys(c.encoder.strategy for c in cells), cycle("os^DvPX")))

    (split,) = cells[0].scored_on.splits
    measured = " ".join(
        [f"On the {split} split; {seeds_said(cells, 'range')}.", *plot.remarks(cell)]
    )
    footnote = notes(cells, measured) + collapses(one.encoder for one in cells)
    if any(point.diverged for point in points):
        footnote.append("A point is left out if any of its seeds diverged. The CSV says which.")
    width = max(PAGE_INCHES, LEAST_PANEL_INCHES * len(backbones))
    canvas = new_canvas(width, ROW_INCHES * len(tasks) + 1.4, footnote)
    axes = canvas.subplots(len(tasks), len(backbones), sharex="col", sharey="row", squeeze=False)
    for panel, (task, backbone) in zip(axes.flat, product(tasks, backbones), strict=True):
        _draw_panel(panel, panels[task, backbone], markers)
    for column, backbone in zip(axes.T, backbones, strict=True):
        column[0].set_title(title(backbone))
        column[-1].set_xlabel(plot.x.label)
        places = sorted({p.x for task in tasks for p in panels[task, backbone] if p.x is not None})
        if not places:
            column[-1].set_xticks([])
        elif plot.x == LAYER:
            column[-1].set_xticks(places[:: -(-len(places) * len(backbones) // 30)])
        else:
            _log_scale(column[-1], places, is_narrow=len(backbones) > 2)
    for row, (target, protocol) in zip(axes, tasks, strict=True):
        if not any(np.isfinite(line.get_ydata()).any() for one in row for line in one.lines):
            row[0].set_yticks([])
        target = target.replace(" (", "\n(")
        row[0].set_ylabel(f"{target}\n{title(protocol)}: {plot.y.label}", fontsize=7)
    across = 4 if len(markers) <= 4 else 3
    handles = axes[0, 0].get_legend_handles_labels()
    canvas.legend(*handles, loc="outside upper center", ncols=across, columnspacing=1)
    return canvas


def _draw_panel(panel: Axes, points: Sequence[Point], markers: dict[str, str]) -> None:
    diverged = {point.cell.target for point in points if point.diverged}
    groups = [{one.target for one in g.cells} for g in seed_groups_of(p.cell for p in points)]
    left_out = {target for group in groups if group & diverged for target in group}
    said = {}
    for strategy, marker in markers.items():
        values: dict[float, list[float]] = defaultdict(list)
        seeds: dict[int, bool] = defaultdict(bool)
        for cell, x, y, has_diverged in (p for p in points if p.cell.encoder.strategy == strategy):
            seeds[cell.encoder.seed] |= has_diverged
            if x is not None:
                values[x].append(np.nan if y is None or cell.target in left_out else y)
        said[strategy] = divergence_said(list(seeds.values()))
        places, colour = sorted(values), COLOURS[strategy]
        mean, low, high = ([of(values[x]) for x in places] for of in (np.mean, np.min, np.max))
        look: dict = {"color": colour, "marker": marker, "markersize": 2.5, "linewidth": 1}
        panel.plot(
            places, mean, "--" if strategy == SCRATCH else "-", label=title(strategy), **look
        )
        # Bars and not a band: a strategy's places can be too close together to span one.
        panel.vlines(places, low, high, colour, linewidth=2.5, alpha=0.35)
    mark_diverged(panel, said)
    panel.grid(axis="y", color="0.9", linewidth=0.6)
    panel.tick_params(labelsize=7)


def _log_scale(panel: Axes, places: Sequence[float], is_narrow: bool) -> None:
    panel.set_xscale("log")
    decades = np.log10(places[-1] / places[0]) * (2 if is_narrow else 1)
    steps = (1,) if decades > 3 else (1, 3) if decades > 1.5 else (1, 2, 5)
    panel.xaxis.set(major_locator=LogLocator(subs=steps), minor_formatter=NullFormatter())
    panel.xaxis.set_major_formatter(EngFormatter(sep=""))
    if is_narrow and places[-1] < 2 * places[0]:  # Matplotlib would crowd in linear ticks
        panel.set_xticks([float(f"{np.median(places):.3g}")])
