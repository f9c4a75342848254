"""Any prepared folder: .npy files, and a manifest whose presence says that they are whole."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from tokenize import TokenError
from typing import Any

import numpy as np

from pointtransfer.core.errors import UserError
from pointtransfer.core.files import naming

MANIFEST_FILE = "manifest.json"


@contextmanager
def drafting(out: Path) -> Iterator[Path]:
    """A scratch folder, whose .npy files and manifest move into `out` if the block succeeds."""
    out.parent.mkdir(parents=True, exist_ok=True)
    with naming(out), TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent) as scratch:
        draft = Path(scratch)
        yield draft
        out.mkdir(exist_ok=True)
        # The manifest goes first and comes last, so a killed job leaves no mixture that opens.
        # An equal one stays: a run with the same digest has made the folder, and may be reading it.
        old, new = out / MANIFEST_FILE, draft / MANIFEST_FILE
        if old.exists() and old.read_bytes() != new.read_bytes():
            old.unlink(missing_ok=True)
        for file in [*draft.glob("*.npy"), new]:
            file.replace(out / file.name)


def write_manifest(folder: Path, version: int, entries: Mapping[str, object]) -> None:
    (folder / MANIFEST_FILE).write_text(json.dumps({"format": version, **entries}))


@contextmanager
def reading_manifest(folder: Path, newest: int) -> Iterator[dict[str, Any]]:
    """What goes wrong in the block is blamed on the manifest."""
    path = folder / MANIFEST_FILE
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["format"] > newest:
            raise UserError(
                f"{path} has format {manifest['format']}, but this version of pointtransfer reads "
                f"format {newest}. Upgrade it, or delete {folder} and run again."
            )
        yield manifest
    except (OSError, ValueError, KeyError, TypeError, OverflowError) as error:
        raise damaged(path, f"{type(error).__name__}: {error}") from error


def map_array(path: Path, dtype: type, shape: tuple[int, ...]) -> np.ndarray:
    try:
        stored = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError, TokenError) as error:
        raise damaged(path, error) from error
    if stored.shape != shape or stored.dtype != dtype:
        raise damaged(path, f"{stored.shape} {stored.dtype}, not {shape} {dtype.__name__}")
    return stored


def damaged(path: Path, cause: object) -> UserError:
    return UserError(f"{path} is missing or damaged ({cause}). Delete {path.parent} and run again.")
