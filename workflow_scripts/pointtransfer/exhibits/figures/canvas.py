"""What all figures share: their type, their notes and their files."""

import textwrap
from collections.abc import Callable, Mapping, Sequence

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D

from pointtransfer.cells.exhibits import Figure
from pointtransfer.core.files import replacing
from pointtransfer.core.records import write_record
from pointtransfer.exhibits.divergence import status_if_needed
from pointtransfer.exhibits.figures.glyphs import STAND_IN_NOTE, make_readable
from pointtransfer.exhibits.notes import GENERATED
from pointtransfer.exhibits.rows import write_frame
from pointtransfer.exhibits.style import COLOURS

PAGE_INCHES = 5.5  # the column of a one-column paper, so that type prints at its own size
INCHES_A_LINE = 0.12
MOST_PIXELS = 16_000  # a side; browsers and Matplotlib refuse much more


def write_figure(
    cell: Figure, draw: Callable[[], Canvas], rows: pd.DataFrame, **noted: object
) -> None:
    """Its pictures, the CSV of what they plot, and its record."""
    with matplotlib.rc_context(
        {
            "font.size": 8,
            "axes.titlesize": 9,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.axisbelow": True,
            "hatch.linewidth": 0.6,
            "legend.frameon": False,
            "text.parse_math": False,  # a name may hold dollar signs
            "pdf.fonttype": 42,  # publishers refuse the default, Type 3
        }
    ):
        canvas = draw()
        if key := make_readable(canvas):
            _add_note(canvas, STAND_IN_NOTE)
        for suffix in ("png", "pdf"):
            with replacing(cell.file(suffix)) as draft:
                canvas.savefig(draft, dpi=min(200, MOST_PIXELS / max(canvas.get_size_inches())))
    if key:  # in the first row alone, so that every row is still one of data
        spelt = "; ".join(f"{stand_in} = {text}" for stand_in, text in key.items())
        rows = rows.reset_index(drop=True).join(pd.Series([spelt], name="key"), how="outer")
    write_frame(cell.file("csv"), status_if_needed(rows))
    write_record(cell, stand_ins=key, notes=canvas.get_label(), **noted)


def new_canvas(width: float, height: float, notes: Sequence[str]) -> Canvas:
    """In inches. The notes are its label, from which the report writes the caption.

    Only the warning of generated data is drawn, so that no copy of the picture can lose it.
    """
    canvas = Canvas((width, height), layout="constrained", label=" ".join(notes))
    if GENERATED in notes:
        canvas.supxlabel(GENERATED, fontsize=7)
    return canvas


def mark_diverged(panel: Axes, said: Mapping[str, str]) -> None:
    """A cross in each strategy's colour, with the words for its divergence, if there are any."""
    crosses = [
        Line2D([], [], color=COLOURS[strategy], marker="x", ls="", label=textwrap.fill(words, 13))
        for strategy, words in said.items()
        if words
    ]
    if crosses:  # in a frame, or they would pass for data
        panel.legend(handles=crosses, fontsize=6, markerscale=0.7, handletextpad=0, frameon=True)


def say_instead(panel: Axes, words: str) -> None:
    """In the middle of a panel that has nothing to draw."""
    panel.text(0.5, 0.5, words, ha="center", va="center", transform=panel.transAxes)


def _add_note(canvas: Canvas, note: str) -> None:
    canvas.supxlabel(f"{canvas.get_supxlabel()}\n{note}".strip(), fontsize=7)
    canvas.set_figheight(canvas.get_figheight() + INCHES_A_LINE)
