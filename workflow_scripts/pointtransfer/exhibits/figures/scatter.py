"""t-SNE panels: a row for each strategy, a column for each backbone, a mark for each class."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.figure import Figure as Canvas

from pointtransfer.cells.analysis import Analysis
from pointtransfer.cells.exhibits import Figure
from pointtransfer.core.records import read_record
from pointtransfer.core.resources import Resources
from pointtransfer.exhibits.figures.canvas import PAGE_INCHES, new_canvas, write_figure
from pointtransfer.exhibits.notes import describe, notes
from pointtransfer.exhibits.style import CLASS_COLOURS, title

MARKERS = "os^Dv"  # with nine colours, 45 classes differ


def run(cell: Figure, resources: Resources) -> None:
    names = cell.analyses[0].labels
    rows: list[list[object]] = [[*names, "id", "class", "x", "y"]]
    for shown in cell.analyses:
        record = read_record(shown)
        shapes = zip(record["ids"], record["classes"], record["places"], strict=True)
        rows += [[*shown.labels.values(), name, label, *place] for name, label, place in shapes]
    write_figure(cell, lambda: draw(cell.analyses), rows)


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
        panel, record = axes[down.index(row), across.index(column)], read_record(cell)
        places, classes = np.array(record["places"]), np.array(record["classes"])
        for name, colour, marker in zip(np.unique(classes), cycle(CLASS_COLOURS), cycle(MARKERS)):
            label = f" {name}"  # Matplotlib leaves out a label that starts with "_"
            x, y = places[classes == name].T
            panel.scatter(x, y, s=5, c=colour, marker=marker, linewidths=0, label=label)
        panel.set(xticks=[], yticks=[])
        panel.spines[:].set(visible=True, color="0.8")
    for panel, name in zip(axes[0], across, strict=True):
        panel.set_title(title(name), fontsize=8)
    for panel, name in zip(axes[:, 0], down, strict=True):
        panel.set_ylabel(title(name), fontsize=8)
    handles, labels = axes[0, 0].get_legend_handles_labels()
    canvas.legend(handles, labels, loc="outside upper center", ncols=5, markerscale=2)
    return canvas
