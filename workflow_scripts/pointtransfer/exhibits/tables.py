"""A table of accuracies: a row for each encoder, a column for each target and protocol."""

from dataclasses import dataclass
from itertools import groupby

from pointtransfer.exhibits.metrics import write_csv
from pointtransfer.exhibits.summary import Column, Row, Summary
from pointtransfer.files import write_text
from pointtransfer.study.exhibit_cells import Table
from pointtransfer.study.records import write_record
from pointtransfer.study.resources import Resources

LABELS = ("Backbone", "Strategy")


@dataclass(frozen=True)
class Layout:
    """The text of a table, from which each format is written."""

    targets: list[tuple[str, int]]  # each heading, and how many columns it spans
    protocols: list[str]
    body: list[list[str]]
    caption: str


def lay_out(cell: Table, summary: Summary) -> Layout:
    def entry(row: Row, column: Column) -> str:
        if (row, column) not in summary.values:
            return ""
        spread = summary.spread(row, column)
        return f"{summary.mean(row, column):.1f}" + ("" if spread is None else f" ± {spread:.1f}")

    targets = groupby(column.target for column in summary.columns)
    return Layout(
        targets=[(summary.target_title(target), len(list(run))) for target, run in targets],
        protocols=[summary.protocol_title(column) for column in summary.columns],
        body=[
            [*summary.row_titles(row), *(entry(row, column) for column in summary.columns)]
            for row in summary.rows
        ],
        caption=" ".join([cell.caption, *summary.notes]),
    )


def run(cell: Table, resources: Resources) -> None:
    summary = Summary(cell.transfers)
    layout = lay_out(cell, summary)
    write_csv(cell.file("csv"), _numbers(summary))
    write_text(cell.file("md"), _markdown(layout))
    write_text(cell.file("tex"), _latex(layout))
    write_record(cell)


def _numbers(summary: Summary) -> list[list[object]]:
    """Means alone, so that a spreadsheet reads numbers. metrics.csv has each seed."""
    headings = ["/".join(filter(None, column)) for column in summary.columns]
    about = [summary.split, summary.seeds, "generated" if summary.generated else "real"]
    lines: list[list[object]] = [[*Row._fields, *headings, "split", "seeds", "data"]]
    for row in summary.rows:
        means = {c: round(summary.mean(r, c), 2) for r, c in summary.values if r == row}
        lines.append([*row, *map(means.get, summary.columns), *about])
    return lines


def _markdown(layout: Layout) -> str:
    targets = [target for target, span in layout.targets for _ in range(span)]
    headings = [f"{t}: {p}" for t, p in zip(targets, layout.protocols, strict=True)]
    rule = ["---"] * len(LABELS) + ["---:"] * len(headings)
    lines = [f"| {' | '.join(row)} |" for row in [[*LABELS, *headings], rule, *layout.body]]
    return _escape("\n".join([*lines, "", layout.caption, ""]))


def _latex(layout: Layout) -> str:
    def line(entries: list[str]) -> str:
        return " & ".join(entries) + r" \\"

    def stacked(heading: str) -> str:
        """On two lines, so that five columns fit a page."""
        return r"\shortstack{" + heading.replace(" (", r"\\(").replace(", ", r",\\") + "}"

    spans = [rf"\multicolumn{{{span}}}{{c}}{{{stacked(name)}}}" for name, span in layout.targets]
    lines = [
        r"\begin{table}",
        r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\caption{{{layout.caption}}}",
        rf"\begin{{tabular}}{{{'l' * len(LABELS)}{'r' * len(layout.protocols)}}}",
        r"\hline",
        line([""] * len(LABELS) + spans),
        line([*LABELS, *map(stacked, layout.protocols)]),
        r"\hline",
        *map(line, layout.body),
        r"\hline",
        r"\end{tabular}",
        r"\end{table}",
        "",
    ]
    return _escape("\n".join(lines)).replace("±", r"$\pm$")


def _escape(text: str) -> str:
    return text.replace("_", r"\_")  # the one markup character that a dataset's name may hold
