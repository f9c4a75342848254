"""The file that keeps each shape on its side of a split that the pipeline made."""

import csv
import io
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from filelock import FileLock

from pointtransfer.core.cell import INCIDENTAL
from pointtransfer.core.digests import digest_of
from pointtransfer.core.errors import UserError
from pointtransfer.core.files import write_text

SPLITS = ("train", "validation", "test")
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

    def own_rows(self) -> list[Row]:
        """Those that this version brought. The manifest keeps them, for `adopt`."""
        return [row[:3] for row in _read(self.path) if row[3] == self.version]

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
