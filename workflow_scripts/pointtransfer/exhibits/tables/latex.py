"""A table as LaTeX with booktabs rules, cut to fit a page. Names that hold markup stay text."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from math import ceil
from typing import NamedTuple

from pointtransfer.exhibits.tables.markup import Layout

# In points, for the class `article` at 10 points.
PAGE_WIDTH, PAGE_HEIGHT = 345, 550
LETTER, GAP, LINE, HEADING = 4.2, 6, 9.5, 64
CAPTION_LINE, LETTERS_A_CAPTION_LINE = 12, 70
WIDEST_LABEL = 0.45  # of the page, beyond which it wraps
MOST_FLOATS = 16  # LaTeX holds only so many that await a page

_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"}
    | {"±": r"$\pm$", "·": r"$\cdot$", "×": r"$\times$", "†": r"$^\dagger$", "\n": " "}
)
_SCORE = re.compile(r"\d+\.\d+(?=$| ± )")  # not a time, a published value with a mark, or words
# So that a document without booktabs still compiles.
_PLAIN_RULES = "".join(
    rf"\providecommand{{\{at}rule}}{{\hline}}" for at in ("top", "mid", "bottom")
)

Row = list[str]


class Column(NamedTuple):
    place: int
    heading: str
    width: float
    span: tuple[int, str] = (0, "")  # its upper heading, numbered
    share: float = 0  # of the page, if it wraps


def as_latex(layout: Layout, name: str = "") -> str:
    """Columns that do not fit go in a block below, and rows that do not in another float.

    Its label is tab:`name`.
    """
    best = _best(layout)
    if best:
        said = f" Bold marks each {layout.labels[0].lower()}'s best score in a column."
        layout = replace(layout, caption=layout.caption + said)
    label = r"\label{tab:" + re.sub(r"[^A-Za-z0-9_.-]", "-", name) + "}"
    labels, scores = _columns(layout)
    is_keyed = len({row[0] for row in layout.body} - {""}) == len(layout.body)
    blocks, lines = _blocks(labels, labels[:1] if is_keyed else labels, scores), []
    for number, rows in enumerate(_pages(layout, labels, len(blocks))):
        caption = "Continued. " * bool(number) + layout.caption
        lines += [r"\clearpage"] * (number % MOST_FLOATS == 0 < number)
        lines += [
            r"\begin{table}" + r"\addtocounter{table}{-1}" * bool(number),
            r"\centering\footnotesize\setlength{\tabcolsep}{3pt}\setlength{\belowcaptionskip}{4pt}",
            _PLAIN_RULES,
            rf"\caption{{{caption.translate(_ESCAPES)}}}" + label * (bool(name) and not number),
            "\n\\par\\medskip\n".join(
                _tabular(*block, layout.body, rows, best) for block in blocks
            ),
            r"\end{table}",
        ]
    return "\n".join([*lines, ""])


def as_comment(text: str) -> str:
    return textwrap.fill(text, 100, initial_indent="% ", subsequent_indent="% ") + "\n"


def _best(layout: Layout) -> set[tuple[int, int]]:
    """The row and column of each highest mean among the rows that share their first label.

    A row without one holds published values, and an entry that diverged has no mean.
    """
    rivals: dict[tuple[str, int], dict[int, float]] = defaultdict(dict)
    for number, row in enumerate(layout.body):
        for place in range(len(layout.labels), len(row)):
            if row[0] and (score := _SCORE.match(row[place])):
                rivals[row[0], place][number] = float(score[0])
    return {
        (number, place)
        for (_, place), means in rivals.items()
        for number, mean in means.items()
        if len(means) > 1 and mean == max(means.values())
    }


def _columns(layout: Layout) -> tuple[list[Column], list[Column]]:
    def width(place: int, heading: str) -> float:
        return _width([*_broken(heading), *(row[place] for row in layout.body)])

    labels = []
    for place, label in enumerate(layout.labels):
        natural = width(place, label)
        share = WIDEST_LABEL * (natural > WIDEST_LABEL * PAGE_WIDTH)
        share = layout.shares[place] if layout.shares else share
        labels.append(
            Column(place, label, share * PAGE_WIDTH + GAP if share else natural, share=share)
        )
    spans = [(n, name) for n, (name, span) in enumerate(layout.targets) for _ in range(span)]
    placed = enumerate(zip(layout.headings, spans, strict=True), start=len(labels))
    return labels, [Column(n, heading, width(n, heading), span) for n, (heading, span) in placed]


def _blocks(
    labels: Sequence[Column], keys: Sequence[Column], scores: Sequence[Column]
) -> list[tuple[Sequence[Column], list[Column]]]:
    """Each block's labels and scores. After the first, `keys` are enough to name a row."""

    def width(columns: Sequence[Column]) -> float:
        return sum(
            max(_width(_broken(name)), sum(one.width for one in own))
            for name, own in _spans(columns)
        )

    blocks: list[tuple[Sequence[Column], list[Column]]] = [(labels, [])]
    for column in scores:
        names, kept = blocks[-1]
        if kept and width(names) + width([*kept, column]) > PAGE_WIDTH:
            blocks.append((keys, []))
        blocks[-1][1].append(column)
    return blocks


def _pages(layout: Layout, labels: Sequence[Column], blocks: int) -> list[list[int]]:
    """The numbers of each float's rows."""
    caption = CAPTION_LINE * ceil(len(layout.caption) / LETTERS_A_CAPTION_LINE + 1)
    room = ((PAGE_HEIGHT - caption) / blocks - HEADING) / LINE
    pages: list[list[int]] = [[]]
    used = 0
    for number, row in enumerate(layout.body):
        wrapped = (textwrap.wrap(row[c.place], int(c.width / LETTER)) for c in labels if c.share)
        lines = max([1, *map(len, wrapped)])
        # A row without a name belongs to the one above.
        if pages[-1] and row[0] and used + lines > room:
            pages.append([])
            used = 0
        pages[-1].append(number)
        used += lines
    return pages


def _tabular(
    labels: Sequence[Column],
    scores: Sequence[Column],
    body: Sequence[Row],
    rows: Sequence[int],
    best: Collection[tuple[int, int]],
) -> str:
    def entry(number: int, place: int) -> str:
        text = body[number][place].translate(_ESCAPES)
        mean, space, spread = text.partition(" ")
        return rf"\textbf{{{mean}}}{space}{spread}" if (number, place) in best else text

    def line(entries: list[str]) -> str:
        return " & ".join(entries) + r" \\"

    def stacked(heading: str) -> str:
        parts = r"\\".join(part.translate(_ESCAPES) for part in _broken(heading))
        return rf"\shortstack{{{parts}}}"

    spans = [rf"\multicolumn{{{len(own)}}}{{c}}{{{stacked(name)}}}" for name, own in _spans(scores)]
    kinds = (rf"p{{{one.share}\linewidth}}" if one.share else "l" for one in labels)
    named = [one.heading.translate(_ESCAPES) for one in labels]
    lines = [
        rf"\begin{{tabular}}{{{''.join(kinds)}{'r' * len(scores)}}}",
        r"\toprule",
        *[line([""] * len(labels) + spans)] * bool(spans),
        line([*named, *(stacked(one.heading) for one in scores)]),
        r"\midrule",
        *(line([entry(number, c.place) for c in (*labels, *scores)]) for number in rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines)


def _spans(columns: Sequence[Column]) -> Iterator[tuple[str, list[Column]]]:
    return ((name, list(own)) for (_, name), own in groupby(columns, lambda one: one.span))


def _broken(heading: str) -> list[str]:
    return re.split(r"(?<=,) | (?=\()", heading)


def _width(lines: Sequence[str]) -> float:
    return GAP + LETTER * max(len(text) - sum(map(text.count, " .")) / 3 for text in lines)
