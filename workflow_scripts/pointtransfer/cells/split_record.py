"""The file that keeps each shape on its side of a split that the pipeline made."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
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
            prepared = json.loads(manifest.read_bytes())
            rows = prepared["split_rows"]
        except (OSError, ValueError, KeyError):
            return  # whatever reads the data says what is wrong with it
        if rows:
            self.add(rows)
        self.add_classes(prepared["classes"])

    def add(self, rows: Sequence[Sequence[str]]) -> None:
        """Each count of points has a job of its own, and all arrive at the same rows."""
        with self._locked():
            stored = _read(self.path)
            known = set(map(tuple, stored))
            whole = ((*row, self.version, FORMAT) for row in rows)
            if added := [row for row in whole if row not in known]:
                text = io.StringIO()
                csv.writer(text, lineterminator="\n").writerows([HEADER, *stored, *added])
                write_text(self.path, text.getvalue())

    @property
    def classes_path(self) -> Path:
        return self.path.with_suffix(".classes.json")

    def classes(self) -> set[str] | None:
        """All that the dataset has had. None if that was never recorded."""
        if not self.classes_path.exists():
            return None
        try:
            stored = json.loads(self.classes_path.read_bytes())
            if stored["format"] != int(FORMAT):
                raise ValueError(f"its format is not {FORMAT}")
            return set(stored["classes"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UserError(f"{self.classes_path} is damaged ({error}). Delete it.") from error

    def add_classes(self, classes: Iterable[str]) -> None:
        with self._locked():
            known, now = self.classes() or set(), set(classes)
            if not now <= known:
                names = sorted(now | vanished(known, now))
                write_text(self.classes_path, json.dumps({"format": int(FORMAT), "classes": names}))

    def files(self) -> set[str]:
        """The name of every example that was ever recorded."""
        return {row[0] for row in _read(self.path)}

    def _locked(self) -> FileLock:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        return FileLock(self.path.with_name(f".{self.path.stem}-lock"))


def vanished(known: set[str], now: set[str]) -> set[str]:
    """The classes that are gone. With none in common, it is another dataset of the same name."""
    return known - now if known & now else set()


def knows(path: Path, version: str) -> bool:
    return f",{version},".encode() in path.read_bytes()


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
