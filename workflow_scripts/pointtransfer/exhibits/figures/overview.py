"""The run's plan as a diagram: sources, backbones, strategies and targets."""

from matplotlib.figure import Figure as Canvas

from pointtransfer.cells.exhibits import Overview
from pointtransfer.core.resources import Resources
from pointtransfer.exhibits.figures.canvas import PAGE_INCHES, new_canvas, write_figure
from pointtransfer.exhibits.notes import GENERATED
from pointtransfer.exhibits.rows import frame_of
from pointtransfer.exhibits.style import COLOURS, dataset_title, title

HEADINGS = {
    "source": "Pre-train on",
    "backbone": "a backbone",
    "strategy": "by a strategy,",
    "target": "then transfer to",
    "protocol": "under a protocol",
}


def run(cell: Overview, resources: Resources) -> None:
    rows = frame_of({"axis": axis, "name": name} for axis, names in cell.axes for name in names)
    write_figure(cell, lambda: draw(cell), rows)


def draw(cell: Overview) -> Canvas:
    tallest = max(len(names) for _, names in cell.axes)
    canvas = new_canvas(PAGE_INCHES, 0.8 + 0.34 * tallest, [GENERATED] * cell.generated)
    panel = canvas.subplots()
    panel.set(xlim=(-0.5, len(cell.axes) - 0.5), ylim=(-tallest / 2 - 0.1, tallest / 2 + 1))
    panel.set_axis_off()
    for column, (axis, names) in enumerate(cell.axes):
        panel.text(
            column, tallest / 2 + 0.4, HEADINGS[axis], ha="center", weight="bold", fontsize=7
        )
        for row, name in enumerate(names):
            height = (len(names) - 1) / 2 - row
            edge = COLOURS[name] if axis == "strategy" else "0.4"
            panel.bar(column, 0.76, 0.86, height - 0.38, color="white", edgecolor=edge, lw=1.2)
            label = dataset_title(name) if axis in ("source", "target") else title(name)
            label = label.replace(" + ", "\n+ ")
            panel.text(column, height, label, ha="center", va="center", fontsize=6)
        if column:
            arrow = {"arrowstyle": "-|>", "color": "0.3", "shrinkA": 0, "shrinkB": 0}
            panel.annotate("", (column - 0.44, 0), (column - 0.56, 0), arrowprops=arrow)
    return canvas
