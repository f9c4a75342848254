"""groups.csv, which says what object or room each file of a folder shows."""

from dataclasses import replace
from pathlib import Path

from pointtransfer.core.errors import UserError
from pointtransfer.data.layouts._listing import Listing, ShapeFile
from pointtransfer.data.layouts.label_table import list_groups
from pointtransfer.data.layouts.loose_files import GROUPS_FILE
from pointtransfer.io.text import some


def with_groups(listing: Listing, root: Path, column: str) -> Listing:
    table = root / GROUPS_FILE
    shapes = [source for source in listing.sources if isinstance(source, ShapeFile)]
    if len(shapes) < len(listing.sources):
        raise UserError(f"'group' needs a file for each shape, which {root} does not have.")
    if not table.is_file():
        raise UserError(f"'group' names a column of a table of labels, or of {table}. It has none.")
    groups = list_groups(table, column)
    if unlisted := [shape.id for shape in shapes if shape.path not in groups]:
        raise UserError(f"{table} gives no group for: {some(unlisted)}.")
    sources = [replace(shape, group=groups[shape.path]) for shape in shapes]
    return replace(listing, sources=sources, lists=[*listing.lists, table])
