"""Gradient norms along the encoder: raw above, and times the weight norm below.

Ahead of a batch norm, doubling a weight halves its gradient and changes nothing else. The product
is free of that scale. The controls' figure has the same form, with other quantities in its rows.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import cycle, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter

from pointtransfer.cells.analysis import Analysis, GradientControls
from pointtransfer.cells.exhibits import Figure
from pointtransfer.core.records import divergence_of, read_record
from pointtransfer.core.resources import Resources
from pointtransfer.exhibits.by_backbone import seeds_said
from pointtransfer.exhibits.divergence import divergence_said, status_of
from pointtransfer.exhibits.figures.canvas import (
    PAGE_INCHES,
    mark_diverged,
    new_canvas,
    write_figure,
)
from pointtransfer.exhibits.notes import describe, notes
from pointtransfer.exhibits.style import COLOURS, title

INCHES_AN_AXIS, INCHES_A_LAYER = 0.6, 0.12  # so that the layers' numbers stay apart


class Quantities(NamedTuple):
    labels: dict[str, str]  # of the upper and the lower row, by their columns in the CSV
    remark: str = ""


NORMS = Quantities({"gradient_norm": "Gradient norm", "product": "× weight norm"})
CONTROLS = Quantities(
    {"shuffled_share": "Shuffled ÷ true labels", "fitted_norm": "Norm, fitted head"},
    " Above, a ratio near 1 means that the labels hardly affect the norm under a new head. Below, "
    "the head was first fitted on half of the shapes, and the norms are those of the other half.",
)


def run(cell: Figure, resources: Resources, shown: Quantities = NORMS) -> None:
    rows = pd.concat(map(_norms, cell.analyses))
    write_figure(cell, lambda: draw(cell.analyses, shown), rows)


def run_controls(cell: Figure, resources: Resources) -> None:
    run(cell, resources, CONTROLS)


def _norms(cell: Analysis) -> pd.DataFrame:
    """A row for each linear map, or one empty row if the cell diverged."""
    record, names = read_record(cell), ("layer", "map", "gradient_norm", "weight_norm")
    has_controls = isinstance(cell, GradientControls)
    controls = ("shuffled_norm", "fitted_norm") * has_controls
    columns = {name: record.get(f"{name}s", [np.nan]) for name in names + controls}
    rows = pd.DataFrame(cell.labels | columns, dtype=object)
    if has_controls:
        rows["shuffled_share"] = rows.shuffled_norm.astype(float) / rows.gradient_norm.astype(float)
    return rows.assign(product=rows.gradient_norm * rows.weight_norm, status=status_of(cell))


def draw(cells: Sequence[Analysis], shown: Quantities = NORMS) -> Canvas:
    panels: dict[str, dict[str, list[Analysis]]] = defaultdict(lambda: defaultdict(list))
    layers: dict[str, list[int]] = {}
    for cell in cells:
        heading = f"{title(cell.encoder.backbone)}\n{describe(cell.shapes)}".replace(" (", "\n(")
        layers[heading] = read_record(cell).get("layers", layers.get(heading, []))
        panels[heading][cell.encoder.strategy].append(cell)

    spread = seeds_said(cells, "range")
    deepest = max(max(own, default=0) for own in layers.values())
    inches = max(PAGE_INCHES, (INCHES_AN_AXIS + INCHES_A_LAYER * deepest) * len(panels))
    canvas = new_canvas(
        inches, 4.0, notes(cells, f"On the training split; {spread}.{shown.remark}")
    )
    axes = canvas.subplots(2, len(panels), sharex="col", squeeze=False)
    markers = zip(dict.fromkeys(cell.encoder.strategy for cell in cells), cycle("os^D"))
    looks: dict[str, dict[str, Any]] = {
        strategy: {"color": COLOURS[strategy], "marker": marker, "markersize": 2.5, "linewidth": 1}
        for strategy, marker in markers
    }
    for column, (heading, strategies) in zip(axes.T, panels.items(), strict=True):
        column[0].set_title(heading, fontsize=7.5)
        column[1].set_xlabel("Layer")
        _mark_layers(column, layers[heading])
        said = {
            strategy: divergence_said([divergence_of(cell) for cell in seeds])
            for strategy, seeds in strategies.items()
        }
        for strategy in (strategy for strategy in strategies if not said[strategy]):
            _draw_norms(column, strategies[strategy], looks[strategy], shown)
        mark_diverged(column[0], said)
    for panel in axes.flat:
        if not panel.lines:
            panel.set_yticks([])
            continue
        low, high = panel.get_ylim()
        steps = (1,) if high > 100 * low else (1, 2, 5) if high > 6 * low else (1, 1.5, 2, 3, 5, 7)
        panel.yaxis.set(major_locator=LogLocator(subs=steps), minor_formatter=NullFormatter())
        panel.yaxis.set_major_formatter("{x:g}")
    for panel, label in zip(axes[:, 0], shown.labels.values(), strict=True):
        panel.set_ylabel(label)
    handles = [Line2D([], [], label=title(strategy), **look) for strategy, look in looks.items()]
    canvas.legend(handles=handles, loc="outside upper center", ncols=4)
    return canvas


def _mark_layers(column: np.ndarray, layers: list[int]) -> None:
    """`layers` has the number of each map's layer. Every other layer is shaded."""
    numbers, starts, counts = np.unique(layers, return_index=True, return_counts=True)
    ends = starts + counts
    column[1].set_xticks((starts + ends + 1) / 2, numbers, fontsize=7)
    for panel, (start, end) in product(column, zip(starts[1::2], ends[1::2], strict=True)):
        panel.axvspan(start + 0.5, end + 0.5, color="0.93", linewidth=0)


def _draw_norms(
    column: np.ndarray, seeds: Sequence[Analysis], look: dict[str, Any], shown: Quantities
) -> None:
    norms = [_norms(cell) for cell in seeds]
    for panel, name in zip(column, shown.labels, strict=True):
        values = np.array([rows[name] for rows in norms], float)  # (seeds, maps)
        places = np.arange(values.shape[1]) + 1
        panel.semilogy(places, values.mean(0), **look)
        panel.fill_between(places, values.min(0), values.max(0), color=look["color"], alpha=0.2)
