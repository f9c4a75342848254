"""A table of scores: a row for each encoder, a column for each target and protocol."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import groupby

from pointtransfer.cells.exhibits import Table
from pointtransfer.core.files import write_text
from pointtransfer.core.records import write_record
from pointtransfer.core.resources import Resources
from pointtransfer.exhibits.divergence import OK, status_if_needed
from pointtransfer.exhibits.findings import Finding
from pointtransfer.exhibits.notes import settings
from pointtransfer.exhibits.published import (
    DEPARTURES,
    FROM_ELSEWHERE,
    Printed,
    credit,
    departures,
    printed_for,
)
from pointtransfer.exhibits.rows import frame_of, write_frame
from pointtransfer.exhibits.summary import Column, Row, Summary, as_entry, as_numbers, divergence_in
from pointtransfer.exhibits.tables.latex import as_comment, as_latex
from pointtransfer.exhibits.tables.markup import (
    Layout,
    as_markdown,
    as_paragraph,
    finding_as_markdown,
)


def run(cell: Table, resources: Resources) -> None:
    summary = Summary(cell.transfers, cell.all_metrics)
    printed = [one for own in _printed(summary).values() for one in own.values()]
    write_table(cell, _numbers(summary), [lay_out(cell, summary)], printed=printed)


def write_table(
    cell: Table,
    numbers: Iterable[Mapping[str, object]],
    layouts: Sequence[Layout],
    findings: Sequence[Finding] = (),
    printed: Sequence[Printed] = (),
) -> None:
    """Its three files, and the record from which the report shows it."""
    write_frame(cell.file("csv"), status_if_needed(frame_of(numbers)))
    markdown = [*map(finding_as_markdown, findings), *map(as_markdown, layouts)]
    groups = {"Settings": settings(cell.shows), DEPARTURES: departures(printed)}
    below = [f"{heading}. {' '.join(lines)}" for heading, lines in groups.items() if lines]
    write_text(cell.file("md"), "\n".join([*markdown, *map(as_paragraph, below)]))
    names = [cell.name, *(f"{cell.name}-{number + 1}" for number in range(1, len(layouts)))]
    write_text(
        cell.file("tex"), "\n".join([*map(as_latex, layouts, names), *map(as_comment, below)])
    )
    write_record(cell, tables=list(map(asdict, layouts)), findings=list(map(asdict, findings)))


def lay_out(cell: Table, summary: Summary) -> Layout:
    body, printed = [], _printed(summary)
    for row in summary.rows:
        body.append([*summary.row_titles(row), *map(as_entry, summary.across(row))])
        if own := printed[row]:
            values = (own[column].text() if column in own else "" for column in summary.columns)
            body.append(["", f"published by {_authors(own)}", *values])
    notes = [cell.caption, *summary.notes]
    if every := [one for own in printed.values() for one in own.values()]:
        notes.append(credit(every))
    if departures(every):
        notes.append(FROM_ELSEWHERE)
    targets = groupby(column.target for column in summary.columns)
    return Layout(
        labels=["Backbone", "Strategy"],
        targets=[(summary.target_title(target), len(list(run))) for target, run in targets],
        headings=[summary.protocol_title(column) for column in summary.columns],
        body=body,
        caption=" ".join(notes),
    )


def _printed(summary: Summary) -> dict[Row, dict[Column, Printed]]:
    found: dict[Row, dict[Column, Printed]] = {row: {} for row in summary.rows}
    for (row, column), cell in summary.cell_at.items():
        if printed := printed_for(cell, column.metric):
            found[row][column] = printed
    return found


def _authors(printed: dict[Column, Printed]) -> str:
    return " and ".join(dict.fromkeys(one.authors for one in printed.values()))


def _numbers(summary: Summary) -> Iterator[dict[str, object]]:
    """Means first and standard deviations last, so that a spreadsheet reads numbers."""
    names = {column: "/".join(filter(None, column)) for column in summary.columns}
    printed = _printed(summary)
    for row, own in printed.items():
        entries = dict(zip(names.values(), summary.across(row), strict=True))
        means, spreads = as_numbers(entries)
        line = row._asdict() | means | summary.about(row.backbone)
        if any(printed.values()):
            # No prefix or suffix that picks our columns also picks these.
            line |= {f"published({names[c]})": own[c].value if c in own else None for c in names}
            line["published_by"] = _authors(own)
            line["setting_differs"] = " ".join(departures(own.values()))
        lost = (f"{name} {said}" for name in entries if (said := divergence_in(entries[name])))
        yield line | spreads | {"status": "; ".join(lost) or OK}
