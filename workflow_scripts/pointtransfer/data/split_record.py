"""The file that keeps each shape on its side of a split that the pipeline made."""

import csv
import io
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

import numpy as np
from filelock import FileLock

from pointtransfer.core.cell import INCIDENTAL
from pointtransfer.core.digests import digest_of
from pointtransfer.core.errors import UserError
from pointtransfer.core.files import write_text
from pointtransfer.core.spreadsheets import as_text
from pointtransfer.data.splits import HELD_OUT_SHARES, SPLITS, assign_splits

# `since` is the version of the dataset that brought the row. Rows are only ever added.
HEADER = ["file", "split", "checksum", "since", "format"]
FORMAT = "1"

Row = list[str]


@dataclass(frozen=True)
class SplitRecord:
    """A version's split follows from its shapes and the rows before its own, which its digest
    therefore covers. So losing the record redoes the results, and never mixes two splits."""

    path: Path = field(metadata=INCIDENTAL)
    version: str
    inherited: str

    @classmethod
    def at(cls, path: Path, version: str) -> "SplitRecord":
        return cls(path, version, digest_of(_before(_read(path), version)))

    def earlier_rows(self) -> list[Row]:
        rows = _before(_read(self.path), self.version)
        if digest_of(rows) != self.inherited:
            raise UserError(f"{self.path} changed after the run began. Run again.")
        return rows

    def adopt(self, manifest: Path) -> None:
        """Records the split of data that is prepared already, perhaps by another study."""
        try:
            rows = json.loads(manifest.read_bytes())["split_rows"]
        except (OSError, ValueError, KeyError):
            return  # whatever reads the data says what is wrong with it
        if rows:
            self.add(rows)

    def add(self, rows: Sequence[Sequence[str]]) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        # Each count of points has a job of its own, and all arrive at the same rows.
        with FileLock(self.path.with_name(f".{self.path.stem}-lock")):
            stored = _read(self.path)
            if stored == _before(stored, self.version):
                text = io.StringIO()
                added = [[*row, self.version, FORMAT] for row in rows]
                csv.writer(text, lineterminator="\n").writerows([HEADER, *stored, *added])
                write_text(self.path, text.getvalue())


def recorded_splits(
    record: SplitRecord | None,
    labels: Sequence[int],
    ids: Sequence[str],
    checksums: Sequence[str],
    originals: Sequence[str],
    given: Sequence[str],
) -> np.ndarray:
    """As `assign_splits`. A shape is known again by its checksum or, once edited, by its name."""
    if record is None or set(HELD_OUT_SHARES) <= set(given):
        return assign_splits(labels, originals, given)
    rows = record.earlier_rows()
    by_name = {name: split for name, split, *_ in rows}
    by_checksum = {checksum: split for _, split, checksum, *_ in rows}
    names = [as_text(name.encode(errors="replace").decode()) for name in ids]
    side: dict[str, str] = {}
    for known, keys in ((by_name, names), (by_checksum, checksums)):
        side |= {one: known[key] for one, key in zip(originals, keys, strict=True) if key in known}
    splits = assign_splits(labels, originals, given, [side.get(one, "") for one in originals])
    record.add(
        [
            (name, split, checksum)
            for name, split, checksum, own in zip(names, splits, checksums, given, strict=True)
            if own == "train" and not by_name.get(name) == by_checksum.get(checksum) == split
        ]
    )
    return splits


def rows_of(record: SplitRecord | None) -> list[Row]:
    """Those that this version brought. The manifest keeps them, for `adopt`."""
    return [row[:3] for row in _read(record.path) if row[3] == record.version] if record else []


def _before(rows: list[Row], version: str) -> list[Row]:
    return list(takewhile(lambda row: row[3] != version, rows))


def _read(path: Path) -> list[Row]:
    if not path.exists():
        return []
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            header, *rows = filter(None, csv.reader(file))
        if header != HEADER or any(row[4:] != [FORMAT] or row[1] not in SPLITS for row in rows):
            raise ValueError(f"its rows are not {','.join(HEADER)} in format {FORMAT}")
    except (OSError, ValueError, csv.Error) as error:
        raise UserError(
            f"{path} is damaged ({error}). Restore it, or delete it to make a new split."
        ) from error
    return rows
