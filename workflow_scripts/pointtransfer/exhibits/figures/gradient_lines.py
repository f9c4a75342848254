"""Gradient norms along the encoder: raw above, and times the weight norm below.

Ahead of a batch norm, doubling a weight halves its gradient and changes nothing else. The product
is free of that scale.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import cycle, product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import LogLocator, NullFormatter

from pointtransfer.cells.analysis import Analysis
from pointtransfer.cells.exhibits import Figure
from pointtransfer.core.records import read_record
from pointtransfer.core.resources import Resources
from pointtransfer.exhibits.by_backbone import seeds_said
from pointtransfer.exhibits.figures.canvas import PAGE_INCHES, new_canvas, write_figure
from pointtransfer.exhibits.notes import describe, notes
from pointtransfer.exhibits.style import COLOURS, title

INCHES_AN_AXIS, INCHES_A_LAYER = 0.6, 0.12  # so that the layers' numbers stay apart


def run(cell: Figure, resources: Resources) -> None:
    rows = pd.concat(pd.DataFrame(shown.labels | _norms(shown)) for shown in cell.analyses)
    rows["product"] = rows.gradient_norm * rows.weight_norm
    write_figure(cell, lambda: draw(cell.analyses), rows)


def _norms(cell: Analysis) -> dict[str, list]:
    record = read_record(cell)
    return {name: record[f"{name}s"] for name in ("layer", "map", "gradient_norm", "weight_norm")}


def draw(cells: Sequence[Analysis]) -> Canvas:
    panels: dict[str, dict[str, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))
    layers = {}
    for cell in cells:
        record = read_record(cell)
        raw = np.array(record["gradient_norms"])
        heading = f"{title(cell.encoder.backbone)}\n{describe(cell.shapes)}".replace(" (", "\n(")
        layers[heading] = record["layers"]
        panels[heading][cell.encoder.strategy].append(np.stack([raw, raw * record["weight_norms"]]))

    spread = seeds_said(cells, "range")
    deepest = max(map(max, layers.values()))
    inches = max(PAGE_INCHES, (INCHES_AN_AXIS + INCHES_A_LAYER * deepest) * len(panels))
    canvas = new_canvas(inches, 4.0, notes(cells, f"On the training split; {spread}."))
    axes = canvas.subplots(2, len(panels), sharex="col", squeeze=False)
    for column, (heading, strategies) in zip(axes.T, panels.items(), strict=True):
        column[0].set_title(heading, fontsize=7.5)
        column[1].set_xlabel("Layer")
        numbers, starts = np.unique(layers[heading], return_index=True)
        ends = np.append(starts[1:], len(layers[heading]))
        column[1].set_xticks((starts + ends + 1) / 2, numbers, fontsize=7)
        for panel, (start, end) in product(column, zip(starts[1::2], ends[1::2], strict=True)):
            panel.axvspan(start + 0.5, end + 0.5, color="0.93", linewidth=0)
        for (strategy, runs), marker in zip(strategies.items(), cycle("os^D")):
            for panel, values in zip(column, np.stack(runs, 1), strict=True):
                places, colour = np.arange(values.shape[1]) + 1, COLOURS[strategy]
                line = {"color": colour, "marker": marker, "markersize": 2.5, "linewidth": 1}
                panel.semilogy(places, values.mean(0), label=title(strategy), **line)
                panel.fill_between(places, values.min(0), values.max(0), color=colour, alpha=0.2)
    for panel in axes.flat:
        low, high = panel.get_ylim()
        steps = (1,) if high > 100 * low else (1, 2, 5) if high > 6 * low else (1, 1.5, 2, 3, 5, 7)
        panel.yaxis.set(major_locator=LogLocator(subs=steps), minor_formatter=NullFormatter())
        panel.yaxis.set_major_formatter("{x:g}")
    axes[0, 0].set_ylabel("Gradient norm")
    axes[1, 0].set_ylabel("× weight norm")
    canvas.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return canvas
