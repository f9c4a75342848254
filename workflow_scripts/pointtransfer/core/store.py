"""The result store: every attempt at a result, in a folder of its own that is never changed.

    results/.store/attempts/KEY/ID/             a result's files, and about.json
    results/.store/attempts/KEY/unfinished-ID/  a checkpoint, a record's heading, and about.json
    results/.store/kept/OLD-NEW                 a user's word that results outlast a change of code

It is no output of any rule, since Snakemake deletes those. Only `pointtransfer clean` deletes.
"""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pointtransfer.core.cell import Cell
from pointtransfer.core.digests import digest_of
from pointtransfer.core.errors import UserError
from pointtransfer.core.files import copy_file, naming, write_text
from pointtransfer.core.records import NewerFormat, brief_at, heading, is_whole

FORMAT = 1
STORE = Path("results", ".store")
ATTEMPTS = STORE / "attempts"
_ABOUT, _UNFINISHED = "about.json", "unfinished-"
_LOGS = ("*.log", "events.out.tfevents.*")
_RECORD_ENTRIES = {"made", "made_from", "provenance", "settings"}


@dataclass(frozen=True, eq=False)
class Attempt:
    """A result's record and the files beside it, in the store or where a study shows them."""

    file: Path  # of the record
    record: Mapping[str, Any]
    made_for: Path  # the record's place in the study that first had it

    @classmethod
    def at(cls, file: Path, made_for: Path | None = None) -> "Attempt | None":
        """None if the record is missing or damaged."""
        try:
            record = brief_at(file)
        except NewerFormat:
            raise
        except UserError:
            return None
        return cls(file, record, made_for or file) if record.keys() >= _RECORD_ENTRIES else None

    @property
    def made(self) -> str:
        return self.record["made"]

    @property
    def id(self) -> str:
        return digest_of([self.record["digest"], self.made])

    @property
    def study(self) -> str:
        return study_of(self.made_for)

    @property
    def code(self) -> Mapping[str, Any]:
        return self.record["provenance"]["code"]

    @property
    def is_finished(self) -> bool:
        return "sizes" in self.record

    @property
    def is_whole(self) -> bool:
        return is_whole(self.file, self.record) if self.is_finished else self.checkpoint.exists()

    @property
    def checkpoint(self) -> Path:
        return self.file.with_name("state.checkpoint")

    @property
    def seconds(self) -> float:
        """That it has taken so far."""
        with suppress(OSError, ValueError):
            return self.record.get("seconds") or float(seconds_file(self.checkpoint).read_text())
        return 0

    @property
    def files(self) -> list[Path]:
        """The record comes last, so that it is copied last."""
        others = (self.file.with_name(name) for name in self.record.get("sizes", ()))
        logs = (log for pattern in _LOGS for log in self.file.parent.glob(pattern))
        return [*filter(Path.exists, others), *logs, self.file]


def study_of(target: Path) -> str:
    return target.parts[1]


def seconds_file(checkpoint: Path) -> Path:
    """It says how long the training took, to those who have no PyTorch to open the checkpoint."""
    return checkpoint.with_suffix(".seconds")


def attempts_at(key: str) -> Iterator[Attempt]:
    """Finished or not, in no order."""
    for about in (ATTEMPTS / key).glob(f"[!.]*/{_ABOUT}"):
        with suppress(OSError, ValueError, KeyError, TypeError):  # damaged, or being cleaned away
            entries = json.loads(about.read_bytes())
            if entries["format"] > FORMAT:
                raise NewerFormat(f"{about} was written by a newer pointtransfer.")
            made_for = Path(entries["made_for"])
            if attempt := Attempt.at(about.with_name(made_for.name), made_for):
                yield attempt


def ids() -> set[str]:
    return {folder.name for folder in ATTEMPTS.glob("*/*")}


def holds(key: str, attempt: Attempt) -> bool:
    return (ATTEMPTS / key / attempt.id).exists()


def add(key: str, attempt: Attempt) -> None:
    """Copies it in, unless it is there and whole. A link would let an edit reach the store."""
    folder = ATTEMPTS / key / attempt.id
    while folder.exists():
        if not attempt.is_whole or _is_copy(folder / attempt.file.name, attempt):
            return
        folder = folder.with_name(f"{folder.name}+")  # beside a copy that has been damaged
    with _drafting(folder, attempt.made_for) as draft:
        for file in attempt.files:
            copy_file(file, draft / file.name)


def begin(cell: Cell) -> Attempt:
    """A place for the cell's checkpoint, with what is needed to tell who may resume it."""
    record = heading(cell)
    folder = ATTEMPTS / cell.key / (_UNFINISHED + digest_of(record))
    with _drafting(folder, cell.target) as draft:
        write_text(draft / cell.target.name, json.dumps(record))
    return Attempt(folder / cell.target.name, record, cell.target)


def keep(attempt: Attempt, cell: Cell) -> None:
    """From now on, what the attempt's code made stands for what the cell's code would make."""
    write_text(_keeping(attempt, cell), "")


def is_kept(attempt: Attempt, cell: Cell) -> bool:
    return _keeping(attempt, cell).exists()


def _is_copy(file: Path, attempt: Attempt) -> bool:
    has_record = file.exists() and file.stat().st_size == attempt.file.stat().st_size
    return has_record and is_whole(file, attempt.record)


def _keeping(attempt: Attempt, cell: Cell) -> Path:
    return STORE / "kept" / f"{attempt.code['digest']}-{cell.fingerprint}"


@contextmanager
def _drafting(folder: Path, made_for: Path) -> Iterator[Path]:
    """The folder appears whole or not at all."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with naming(folder), TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        draft = Path(scratch, "draft")  # with the usual permissions, unlike its parent
        write_text(draft / _ABOUT, json.dumps({"format": FORMAT, "made_for": str(made_for)}))
        yield draft
        try:
            draft.rename(folder)
        except OSError:
            if not folder.exists():  # or else another study has just stored the same attempt
                raise


def discard(folder: Path) -> None:
    """It is renamed first, so that a kill leaves no part of it that looks like an attempt."""
    shutil.rmtree(folder.rename(folder.with_name(f".discarded-{folder.name}")))
