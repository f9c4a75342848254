"""t-SNE panels: a row for each strategy, a column for each backbone, a mark for each class."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.figure import Figure as Canvas

from pointtransfer.cells.analysis import Analysis
from pointtransfer.cells.exhibits import Figure
from pointtransfer.core.records import divergence_of, read_record
from pointtransfer.core.resources import Resources
from pointtransfer.exhibits.divergence import DIVERGED, status_of
from pointtransfer.exhibits.figures.canvas import PAGE_INCHES, new_canvas, say_instead, write_figure
from pointtransfer.exhibits.notes import describe, notes
from pointtransfer.exhibits.style import CLASS_COLOURS, title

MARKERS = "os^Dv"  # with nine colours, 45 classes differ


def run(cell: Figure, resources: Resources) -> None:
    write_figure(cell, lambda: draw(cell.analyses), pd.concat(map(_places, cell.analyses)))


def _places(cell: Analysis) -> pd.DataFrame:
    record = read_record(cell)
    x, y = np.transpose(record.get("places", [(np.nan, np.nan)]))
    shapes = {"id": record.get("ids"), "class": record.get("classes"), "x": x, "y": y}
    return pd.DataFrame(cell.labels | shapes | {"status": status_of(cell)})


def draw(cells: Sequence[Analysis]) -> Canvas:
    backbones = list(dict.fromkeys(cell.encoder.backbone for cell in cells))
    strategies = list(dict.fromkeys(cell.encoder.strategy for cell in cells))
    shapes = cells[0].shapes
    footnote = notes(cells, f"{describe(shapes)}, {shapes.splits[0]} split; one seed.")
    side = PAGE_INCHES / max(len(backbones), len(strategies))
    down, across = (strategies, backbones) if len(backbones) > 1 else (backbones, strategies)
    canvas = new_canvas(PAGE_INCHES, side * len(down) + 1.1, footnote)
    axes = canvas.subplots(len(down), len(across), squeeze=False)
    for cell in cells:
        row, column = cell.encoder.strategy, cell.encoder.backbone
        row, column = (row, column) if row in down else (column, row)
        panel = axes[down.index(row), across.index(column)]
        looks = cycle(CLASS_COLOURS), cycle(MARKERS)
        for (name, own), colour, marker in zip(
            _places(cell).groupby("class"), *looks, strict=False
        ):
            label = f" {name}"  # Matplotlib leaves out a label that starts with "_"
            panel.scatter(own.x, own.y, s=5, c=colour, marker=marker, linewidths=0, label=label)
        if divergence_of(cell):
            say_instead(panel, DIVERGED)
        panel.set(xticks=[], yticks=[])
        panel.spines[:].set(visible=True, color="0.8")
    for panel, name in zip(axes[0], across, strict=True):
        panel.set_title(title(name), fontsize=8)
    for panel, name in zip(axes[:, 0], down, strict=True):
        panel.set_ylabel(title(name), fontsize=8)
    if handles := max((panel.collections for panel in axes.flat), key=len):
        canvas.legend(handles=list(handles), loc="outside upper center", ncols=5, markerscale=2)
    return canvas
