"""Cuts a wide table into blocks that fit a screen and a printed page."""

from collections.abc import Mapping
from itertools import groupby
from math import ceil
from typing import Any

from pointtransfer.exhibits.tables.markup import Layout

MOST_COLUMNS = 11  # beside those that name a row
MOST_ROWS = 60  # that a screen shows without a scroll bar of their own


def blocks_of(table: Layout | Mapping[str, Any]) -> list[Layout]:
    """Each has every row and its labels. A record holds a table as a mapping."""
    table = table if isinstance(table, Layout) else Layout(**table)
    count, first = len(table.headings), len(table.labels)
    if count <= MOST_COLUMNS:
        return [table]
    size, blocks = ceil(count / ceil(count / MOST_COLUMNS)), []
    uppers = [name for name, span in table.targets for _ in range(span)]
    for start in range(0, count, size):
        own = slice(start, start + size)
        spans = [(name, len(list(run))) for name, run in groupby(uppers[own])]
        body = [[*row[:first], *row[first:][own]] for row in table.body]
        blocks.append(Layout(table.labels, spans, table.headings[own], body, table.caption))
    return blocks
