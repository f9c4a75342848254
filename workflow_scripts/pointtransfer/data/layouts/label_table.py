"""A CSV file with a row for each shape: its file, its label and perhaps its split and group."""

import csv
import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from pointtransfer.core.errors import UserError, unknown
from pointtransfer.data.layouts._folder import Folder
from pointtransfer.data.layouts._listing import (
    SHAPE_FILE,
    SPLIT_NAMES,
    Listing,
    ShapeFile,
    listing_of,
    passed_over,
    split_called,
)
from pointtransfer.io.class_lists import refuse_two_spellings
from pointtransfer.io.text import composed, some

EXTENSIONS = (".csv", ".tsv", ".txt")
USUAL_NAME = r"(?i)labels\.[ct]sv"
LABEL_HEADERS = ("label", "labels", "class", "classname", "category", "labelname", "target")
SPLIT_HEADERS = ("split", "set", "subset", "partition")
NO_LABEL = ("", "na", "n/a", "#n/a", "nan", "null", "<na>")
LINES_TO_JUDGE_BY = 200

Row = tuple[int, list[str]]  # with its line's number


class _Places(NamedTuple):
    """The numbers of a table's columns."""

    file: int
    label: int | None
    split: int | None
    group: int | None


class _Files:
    """Finds the file that a cell names, from the table's own folder."""

    def __init__(self, table: Path) -> None:
        self.table = table

    @cached_property
    def nearby(self) -> list[Path]:
        found = Folder(self.table.parent).paths_below(SHAPE_FILE)
        return [path for path in found if path != self.table]

    @cached_property
    def _by_ending(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in self.nearby:
            parts = composed(os.path.relpath(path, self.table.parent)).lower().split("/")
            for start in range(len(parts)):
                ending = "/".join(parts[start:])
                index[ending].append(path)
                index[ending[: -len(path.suffix)]].append(path)
        return index

    def named(self, cell: str) -> list[Path]:
        name = cell.replace("\\", "/")
        path = self.table.parent / os.path.expanduser(name)  # noqa: PTH111, which would raise
        if re.fullmatch(SHAPE_FILE, name) and os.path.isfile(path):  # noqa: PTH113, likewise
            return [] if path == self.table else [path]
        return self._by_ending.get(name.lower().removeprefix("./"), [])


def names_files(table: Path) -> bool:
    """Tells a table of labels from a cloud, or from a mere list of classes."""
    try:
        rows = _rows(table, "replace")[:LINES_TO_JUDGE_BY]
    except UserError:
        return False
    files = _Files(table)
    return any(re.fullmatch(SHAPE_FILE, c) or files.named(c) for _, row in rows for c in row)


def list_table(table: Path, label_column: str | None, group_column: str | None = None) -> Listing:
    shapes = _read(table, partial(_places, label_column=label_column, group_column=group_column))
    refuse_two_spellings(table, {shape.class_name for shape in shapes.values()})

    folders = {path.parent for path in shapes}
    beside = (path for folder in folders for path in Folder(folder).paths(SHAPE_FILE))
    unlisted = [path.name for path in beside if path not in shapes and path != table]
    notes = passed_over(f"files that {table.name} does not list", unlisted)
    return listing_of(sorted(shapes.values(), key=lambda shape: shape.id), [table], notes)


def list_groups(table: Path, column: str) -> dict[Path, str]:
    """Each file's group, from a table that need have no labels."""
    shapes = _read(table, partial(_places, group_column=column, has_labels=False))
    return {path: shape.group for path, shape in shapes.items()}


def _read(table: Path, find_places: Callable[..., _Places]) -> dict[Path, ShapeFile]:
    files, rows = _Files(table), _rows(table)
    file_at = _file_column(table, rows, files)
    rows = [(n, row) for n, row in rows if not row[0].startswith("#") or files.named(row[file_at])]
    first = next(i for i, (_, row) in enumerate(rows) if _is_entry(row, file_at, files))
    header, rows = _header(rows[:first], file_at), rows[first:]
    places = find_places(table, header, rows, file_at)

    shapes: dict[Path, ShapeFile] = {}
    faults = []
    for number, row in rows:
        try:
            shape = _shape(row, places, files)
            if shapes.setdefault(shape.path, shape) != shape:
                raise ValueError(
                    f"'{row[file_at]}' is listed above with another label, split or group"
                )
        except ValueError as error:
            faults.append(f"line {number}: {error}")
    if faults:
        raise UserError("\n  ".join([f"{table} has rows that cannot be used:", *faults]))
    return shapes


def _rows(table: Path, errors: str = "strict") -> list[Row]:
    """Those that are not blank, stripped, and all of one width."""
    try:
        with table.open(encoding="utf-8-sig", errors=errors, newline="") as file:
            lines = [re.sub("[\0\x1a]", "", line) for line in file]
        sample = lines[:LINES_TO_JUDGE_BY]
        # Of marks that are on as many lines, a comma is the likeliest to be part of a name.
        mark = max("\t;|,", key=lambda mark: sum(mark in line for line in sample))
        mark = mark if any(mark in line for line in sample) else " "
        reader = csv.reader(lines, delimiter=mark, skipinitialspace=True)
        rows = [(reader.line_num, [composed(cell.strip()) for cell in row]) for row in reader]
    except (UnicodeError, csv.Error) as error:
        raise UserError(f"{table} is not CSV in UTF-8 ({error}). Save it as that.") from error
    width = max((len(row) for _, row in rows), default=0)
    return [(number, row + [""] * (width - len(row))) for number, row in rows if any(row)]


def _file_column(table: Path, rows: Sequence[Row], files: _Files) -> int:
    """The one with the most file names. Only failing that may a name lack its extension."""
    columns = list(zip(*(row for _, row in rows[:LINES_TO_JUDGE_BY]), strict=True))
    for test in (re.compile(SHAPE_FILE).fullmatch, files.named):
        # A row number may be a file's name too, so a header that speaks of files decides a tie.
        scores = [
            (len(set(filter(test, column))), any(map(_speaks_of_files, column)), index)
            for index, column in enumerate(columns)
        ]
        if scores and max(scores)[0]:
            return max(scores, key=lambda score: score[:2])[2]
    raise UserError(
        f"{table} names no point or mesh file. It needs rows of a file and its label, with the "
        f"file's path taken from {table.parent}."
    )


def _speaks_of_files(cell: str) -> bool:
    return bool(re.fullmatch(r"(file|path|name|filename|filepath)s?", _bare(cell)))


def _bare(header: str) -> str:
    return re.sub(r"[\W_]", "", header.lower())


def _is_entry(row: Sequence[str], file_at: int, files: _Files) -> bool:
    cell = row[file_at]
    return bool(files.named(cell) or (re.fullmatch(SHAPE_FILE, cell) and sum(map(bool, row)) > 1))


def _header(above: Sequence[Row], file_at: int) -> list[str]:
    """The last row above the entries that names a label, or failing that has two cells."""
    rows = [list(map(_bare, row)) for _, row in reversed(above)]
    known = (row for row in rows if set(row) & set(LABEL_HEADERS))
    return next(known, None) or next((r for r in rows if r[file_at] and sum(map(bool, r)) > 1), [])


def _places(
    table: Path,
    header: list[str],
    rows: Sequence[Row],
    file_at: int,
    label_column: str | None = None,
    group_column: str | None = None,
    has_labels: bool = True,
) -> _Places:
    columns = dict(enumerate(zip(*(row for _, row in rows), strict=True)))
    others = [i for i, cells in columns.items() if i != file_at and any(cells)]
    names = dict(enumerate(header)) or {i: str(i + 1) for i in columns}

    def called(name: str) -> list[int]:
        if found := [i for i in others if _bare(name) in (names[i], str(i + 1))]:
            return found
        raise UserError(f"{table}: {unknown('column', name, [names[i] for i in others])}")

    group_at = called(group_column)[0] if group_column else None
    if not has_labels:
        return _Places(file_at, None, None, group_at)
    others = [i for i in others if i != group_at]
    splits = [i for i in others if names[i] in SPLIT_HEADERS] or [
        i
        for i in others
        if names[i] not in LABEL_HEADERS and all(c.lower() in SPLIT_NAMES for c in columns[i] if c)
    ]
    split_at = splits[0] if splits else None
    others = [i for i in others if i != split_at]
    if label_column:
        labels = called(label_column)
    else:
        labels = [i for i in others if names[i] in LABEL_HEADERS] or [i for i in others if names[i]]
    if not labels:
        raise UserError(f"{table} has no column of labels.")
    if len(labels) > 1:
        raise UserError(
            f"{table} has several columns that could be the label: {some(map(names.get, labels))}. "
            "Name one in the dataset's 'labels' setting."
        )
    return _Places(file_at, labels[0], split_at, group_at)


def _shape(row: Sequence[str], places: _Places, files: _Files) -> ShapeFile:
    file_at, label_at, split_at, group_at = places
    cell, found = row[file_at], files.named(row[file_at])
    swallowed = (word for text in row for word in re.split(r"[\s,;|]", text.partition("\n")[2]))
    if any(re.fullmatch(SHAPE_FILE, word) and files.named(word) for word in swallowed):
        raise ValueError("a quotation mark above is not closed, and hides the rows up to here")
    if not found:
        raise ValueError(f"there is no point or mesh file '{cell}'")
    if len(found) > 1:
        raise ValueError(f"'{cell}' could be any of {some(found)}")
    for what, at in (("label", label_at), ("group", group_at)):
        if at is not None and row[at].lower() in NO_LABEL:
            raise ValueError(f"'{cell}' has no {what}")
    split = "train" if split_at is None else split_called(row[split_at])
    label, group = ("" if at is None else _tidy(row[at]) for at in (label_at, group_at))
    name = os.path.relpath(found[0], files.table.parent)
    return ShapeFile(found[0], name, label, split, group=group.casefold())


def _tidy(cell: str) -> str:
    return re.sub(r"^(-?\d+)\.0+$", r"\1", " ".join(cell.split()))  # pandas turns 3 into 3.0
