"""One held-out scene with its true boxes and those that each strategy's detector found."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from pointtransfer.cells.detection import Detection
from pointtransfer.cells.exhibits import Figure
from pointtransfer.core.records import divergence_of
from pointtransfer.core.resources import Resources
from pointtransfer.data.detection.prepared import Frame, Frames
from pointtransfer.exhibits.divergence import DIVERGED, OK
from pointtransfer.exhibits.figures.canvas import PAGE_INCHES, new_canvas, write_figure
from pointtransfer.exhibits.figures.scene_boxes import draw_scene
from pointtransfer.exhibits.notes import describe, notes
from pointtransfer.exhibits.rows import data_kind, frame_of
from pointtransfer.exhibits.seed_groups import seed_groups_of
from pointtransfer.exhibits.style import title
from pointtransfer.tasks.detection.found import Found, load_found

LEAST_SCORE = 0.5
BOX = ("x", "y", "z", "length", "width", "height", "yaw")
COLUMNS = ["frame", "from", "class", "score", *BOX, "data", "status"]


def run(cell: Figure, resources: Resources) -> None:
    shown = [
        group.first
        for group in seed_groups_of(cell.transfers)
        if isinstance(group.first, Detection)
    ]
    scored = shown[0].scored_on
    frames = Frames.open(scored.prepared.folder, scored.splits)
    place = _typical(frames)
    frame = frames[place]
    truth = Found(frame.boxes, frame.labels, np.ones(len(frame.labels)))
    nothing = truth.where(np.zeros(len(frame.labels), bool))
    found = {one: nothing if divergence_of(one) else load_found(one.found)[place] for one in shown}
    found = {one: boxes.where(boxes.scores >= LEAST_SCORE) for one, boxes in found.items()}

    rows, data = [], data_kind(any(one.generated for one in shown))
    for origin, boxes in [("truth", truth), *((c.encoder.strategy, f) for c, f in found.items())]:
        for box, label, score in zip(*boxes, strict=True):
            numbers = (round(float(value), 3) for value in (score, *box))
            rows.append([frame.id, origin, frames.classes[label], *numbers, data, OK])
    for one in filter(divergence_of, shown):
        rows.append([frame.id, one.encoder.strategy, *[None] * (2 + len(BOX)), data, DIVERGED])
    write_figure(cell, lambda: _draw(frame, frames.classes, found), frame_of(rows, COLUMNS))


def _typical(frames: Frames) -> int:
    """By its number of objects alone, so that no detector's success picks it."""
    counts = np.array([len(frame.boxes) for frame in frames])
    order = counts.argsort(stable=True)[min((counts == 0).sum(), len(counts) - 1) :]
    return int(order[len(order) // 2])


def _draw(frame: Frame, classes: tuple[str, ...], found: dict[Detection, Found]) -> Canvas:
    scored = next(iter(found)).scored_on
    about = f"{describe(scored)}, frame {frame.id} of the {scored.splits[0]} split, from above."
    about += f" Boxes that score at least {LEAST_SCORE}; one seed."
    canvas = new_canvas(PAGE_INCHES, 4.2, notes(list(found), about))
    legend: dict[str, Artist] = {}
    panels = canvas.subplots(1, len(found))
    for panel, (cell, boxes) in zip(panels, found.items(), strict=True):
        handles = draw_scene(panel, frame.points, frame.boxes, frame.labels, boxes, classes)
        legend |= {str(handle.get_label()): handle for handle in handles}
        named = f"{title(cell.encoder.family)}, {title(cell.encoder.strategy)}"
        panel.set_title(named + f": {DIVERGED}" * bool(divergence_of(cell)))
    xs, ys = (
        [end for one in panels for end in ends(one)] for ends in (Axes.get_xlim, Axes.get_ylim)
    )
    for panel in panels:
        panel.set(xlim=(min(xs), max(xs)), ylim=(min(ys), max(ys)))
    canvas.legend(legend.values(), legend.keys(), loc="outside upper center", ncols=4)
    return canvas
