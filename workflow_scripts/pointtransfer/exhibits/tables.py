"""A table of scores: a row for each encoder, a column for each target and protocol."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby

from pointtransfer.exhibits.comparisons import rounded
from pointtransfer.exhibits.findings import Finding
from pointtransfer.exhibits.markup import Layout, as_latex, as_markdown, finding_as_markdown
from pointtransfer.exhibits.metrics import write_csv
from pointtransfer.exhibits.summary import Column, Row, Summary
from pointtransfer.files import write_text
from pointtransfer.study.exhibit_cells import Table
from pointtransfer.study.records import write_record
from pointtransfer.study.resources import Resources


def run(cell: Table, resources: Resources) -> None:
    summary = Summary(cell.transfers)
    write_table(cell, _numbers(summary), [lay_out(cell, summary)])


def write_table(
    cell: Table,
    numbers: Sequence[Sequence[object]],
    layouts: Sequence[Layout],
    findings: Sequence[Finding] = (),
) -> None:
    """Its three files, and the record from which the report shows it."""
    write_csv(cell.file("csv"), numbers)
    markdown = [*map(finding_as_markdown, findings), *map(as_markdown, layouts)]
    write_text(cell.file("md"), "\n".join(markdown))
    write_text(cell.file("tex"), "\n".join(map(as_latex, layouts)))
    write_record(cell, tables=list(map(asdict, layouts)), findings=list(map(asdict, findings)))


def lay_out(cell: Table, summary: Summary) -> Layout:
    def entry(row: Row, column: Column) -> str:
        if (row, column) not in summary.values:
            return ""
        spread = summary.spread(row, column)
        return f"{summary.mean(row, column):.1f}" + ("" if spread is None else f" ± {spread:.1f}")

    targets = groupby(column.target for column in summary.columns)
    return Layout(
        labels=["Backbone", "Strategy"],
        targets=[(summary.target_title(target), len(list(run))) for target, run in targets],
        headings=[summary.protocol_title(column) for column in summary.columns],
        body=[
            [*summary.row_titles(row), *(entry(row, column) for column in summary.columns)]
            for row in summary.rows
        ],
        caption=" ".join([cell.caption, *summary.notes]),
    )


def _numbers(summary: Summary) -> list[list[object]]:
    """Means first and standard deviations last, so that a spreadsheet reads numbers."""
    headings = ["/".join(filter(None, column)) for column in summary.columns]
    data = "generated" if summary.generated else "real"
    lines: list[list[object]] = [
        [*Row._fields, *headings, "split", "seeds", "data", *(f"{name}/sd" for name in headings)]
    ]
    for row in summary.rows:
        about = [summary.split, summary.seeds[row.backbone], data]
        own = [column for column in summary.columns if (row, column) in summary.values]
        means = {column: rounded(summary.mean(row, column)) for column in own}
        spreads = {column: rounded(summary.spread(row, column)) for column in own}
        lines.append(
            [*row, *map(means.get, summary.columns), *about, *map(spreads.get, summary.columns)]
        )
    return lines
