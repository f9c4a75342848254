"""The winner's confusion matrix, and pictures of its worst mistakes."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from PIL.Image import Image

from pointtransfer.analysis import pictures
from pointtransfer.cells.answer import Mistakes
from pointtransfer.cells.data import Selection
from pointtransfer.cells.transfer import Transfer
from pointtransfer.core.resources import Resources
from pointtransfer.data.rooms.prepared import Rooms
from pointtransfer.data.shapes import open_shapes
from pointtransfer.exhibits.figures.canvas import PAGE_INCHES, new_canvas, write_figure
from pointtransfer.exhibits.figures.glyphs import letters_within
from pointtransfer.exhibits.notes import GENERATED, describe, notes
from pointtransfer.exhibits.ranking import Ranking, confusion_of
from pointtransfer.exhibits.rows import data_kind, frame_of
from pointtransfer.exhibits.style import counted

MOST_CLASSES, MOST_NUMBERED = 55, 20
COLUMNS = ["id", "class", "predicted", "count"]
RIGHT, WRONG = (0.62, 0.62, 0.62), (0.84, 0.37, 0.0)


class Mistake(NamedTuple):
    name: str
    fault: str
    picture: Image


def run(cell: Mistakes, resources: Resources) -> None:
    ranking = Ranking(cell.finals[0])
    outcome, chosen = ranking.outcome(), ranking.chosen
    shapes = replace(ranking.target, splits=(ranking.last_split,))
    seed = ranking.winner.group.seeds[ranking.winner.best_seed]
    of_rooms = "confusions" in outcome
    worst = list((_worst_rooms if of_rooms else _worst_shapes)(outcome, shapes))
    measured = (
        f"{ranking.winner.group.title}, on the {ranking.last_split} split of {describe(shapes)}; "
        f"seed {seed} alone."
    )
    if of_rooms:
        measured += " Shades are shares of a class's points."
        measured += " Wrong points are orange, and each room's top quarter is cut away."
    else:
        wrong = np.not_equal(outcome["labels"], outcome["predicted"]).sum()
        measured += f" {counted(wrong, 'mistake')} in {counted(len(outcome['ids']), 'shape')}"
        measured += "; the most confident come first." if wrong else "."

    errors = _room_errors(outcome) if of_rooms else _shape_errors(outcome)
    rows = frame_of(errors, COLUMNS).assign(data=data_kind(chosen.generated))
    footnote = [GENERATED] * chosen.generated + [measured]
    footnote = notes([chosen], measured) if isinstance(chosen, Transfer) else footnote
    listing = [[one.name, one.fault] for one in worst]
    write_figure(cell, lambda: draw(outcome, worst, footnote), rows, listing=listing)


def draw(outcome: dict[str, Any], worst: Sequence[Mistake], footnote: list[str]) -> Canvas:
    across = 3 if "confusions" in outcome else 4
    down = -(-len(worst) // across)
    heights = [min(PAGE_INCHES, 1.6 + 0.16 * len(outcome["classes"])), 6.8 / across * down]
    canvas = new_canvas(PAGE_INCHES, sum(heights) + 0.6, footnote)
    above, below = canvas.subfigures(2, squeeze=False, height_ratios=np.maximum(heights, 0.01)).flat
    _draw_confusion(above.subplots(), outcome)
    panels = below.subplots(down, across, squeeze=False).ravel() if worst else []
    for panel in panels:
        panel.set_axis_off()
    for panel, (name, fault, picture) in zip(panels, worst, strict=False):
        panel.imshow(picture)
        heading = textwrap.fill(fault, letters_within(24, fault), max_lines=2)
        panel.set_title(heading, size=6, weight="bold", pad=0)
        # The last line is empty, which parts it from the next row.
        label = textwrap.fill(_end_of(name, 52), letters_within(26, name)) + "\n"
        panel.text(0.5, 0, label, ha="center", va="top", size=6, transform=panel.transAxes)
    return canvas


def _draw_confusion(panel: Axes, outcome: dict[str, Any]) -> None:
    counts, classes = confusion_of(outcome), np.array(outcome["classes"])
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    errors = counts.sum(0) + counts.sum(1) - 2 * counts.diagonal()
    kept = np.sort(np.argsort(-errors, kind="stable")[:MOST_CLASSES])
    if len(kept) < len(classes):
        panel.set_title(f"The {len(kept)} most confused of {len(classes)} classes", fontsize=7)
    counts, shares = counts[np.ix_(kept, kept)], shares[np.ix_(kept, kept)]
    image = panel.imshow(100 * shares, cmap="Blues", vmin=0, vmax=100)
    names, size = [_end_of(name, 20) for name in classes[kept]], min(7, 260 / len(kept))
    panel.set_xticks(range(len(kept)), names, fontsize=size, rotation=90)
    panel.set_yticks(range(len(kept)), names, fontsize=size)
    panel.set(xlabel="Predicted class", ylabel="True class")
    panel.spines[:].set(visible=True, color="0.8")
    panel.tick_params(length=0)
    if "confusions" in outcome or len(kept) > MOST_NUMBERED:
        panel.figure.colorbar(image, panel.inset_axes((1.03, 0, 0.03, 1)), label="% of the class")
        return
    for row, column in np.argwhere(counts):
        ink = "white" if shares[row, column] > 0.55 else "black"
        panel.text(column, row, counts[row, column], ha="center", va="center", size=6, color=ink)


def _worst_shapes(outcome: dict[str, Any], selection: Selection) -> Iterator[Mistake]:
    shapes, classes = open_shapes(selection), outcome["classes"]
    rows = outcome.get("rows", shapes.rows)
    for place in outcome["worst"]:
        truth, taken = (classes[outcome[key][place]] for key in ("labels", "predicted"))
        picture = pictures.of_shape(shapes.dataset.points[rows[place]])
        yield Mistake(outcome["ids"][place], f"{truth}, taken for {taken}", picture)


def _worst_rooms(outcome: dict[str, Any], selection: Selection) -> Iterator[Mistake]:
    rooms = Rooms.open(selection.prepared.folder)
    for place, preview in zip(outcome["worst"], outcome["glimpses"], strict=True):
        name, counts = outcome["ids"][place], np.array(outcome["confusions"][place])
        start, end = rooms.bounds[preview["room"]]
        rows = slice(start, end, preview["every"])
        predicted = np.frombuffer(bytes.fromhex(preview["predicted"]), np.uint8)
        is_wrong = (rooms.labels[rows] != predicted) & (rooms.labels[rows] < len(rooms.classes))
        picture = pictures.of_room(rooms.points[rows], np.where(is_wrong[:, None], WRONG, RIGHT))
        yield Mistake(name, f"{1 - counts.trace() / counts.sum():.0%} of points wrong", picture)


def _shape_errors(outcome: dict[str, Any]) -> Iterator[list[object]]:
    """Every mistake, with the worst first."""
    labels, predicted, classes = outcome["labels"], outcome["predicted"], outcome["classes"]
    for at in dict.fromkeys([*outcome["worst"], *np.flatnonzero(np.not_equal(labels, predicted))]):
        yield [outcome["ids"][at], classes[labels[at]], classes[predicted[at]], 1]


def _room_errors(outcome: dict[str, Any]) -> Iterator[list[object]]:
    counts, classes = np.array(outcome["confusions"]), outcome["classes"]
    for room, truth, taken in np.argwhere(counts):
        if truth != taken:
            yield [outcome["ids"][room], classes[truth], classes[taken], counts[room, truth, taken]]


def _end_of(text: str, width: int) -> str:
    most = letters_within(width, text)
    return text if len(text) <= most else "…" + text[1 - most :]
