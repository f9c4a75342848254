"""What all figures share: their type, their footnote and their files."""

import textwrap
from collections.abc import Callable, Iterable

import matplotlib
import pandas as pd
from matplotlib.figure import Figure as Canvas

from pointtransfer.cells.exhibits import Figure
from pointtransfer.core.files import replacing
from pointtransfer.core.records import write_record
from pointtransfer.exhibits.rows import write_frame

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
        for suffix in ("png", "pdf"):
            with replacing(cell.file(suffix)) as draft:
                canvas.savefig(draft, dpi=min(200, MOST_PIXELS / max(canvas.get_size_inches())))
    write_frame(cell.file("csv"), rows)
    write_record(cell, **noted)


def new_canvas(width: float, height: float, notes: Iterable[str]) -> Canvas:
    """`height` has room for two lines of notes. Further ones add to it."""
    lines = textwrap.wrap(" ".join(notes), round(width * 17))
    canvas = Canvas((width, height + INCHES_A_LINE * len(lines[2:])), layout="constrained")
    canvas.supxlabel("\n".join(lines), fontsize=7)
    return canvas
