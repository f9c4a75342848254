"""Writing files so that a killed job, or a full disk, leaves nothing half written."""

import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft beside `path`, with the same suffix, that takes its place if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}{path.suffix}")
    try:
        with naming(path):
            yield draft
            with draft.open("rb") as written:
                os.fsync(written.fileno())  # a network disk may report that it is full only now
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """A failed write, as on a full disk, names no file of its own."""
    try:
        yield
    except OSError as error:
        error.strerror = error.strerror or str(error)  # NumPy's short write has only a message
        error.filename = error.filename or str(path)
        raise


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def copy_file(source: Path, path: Path) -> None:
    with replacing(path) as draft:
        shutil.copyfile(source, draft)


def remove_drafts(path: Path) -> None:
    """Those that killed jobs left of this file or folder. Every draft is named `.NAME.*`."""
    for draft in path.parent.glob(f".{glob.escape(path.name)}.*"):
        shutil.rmtree(draft) if draft.is_dir() else draft.unlink()
