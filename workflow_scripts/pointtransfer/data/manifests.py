"""Any prepared folder: .npy files, and a manifest whose presence says that they are whole."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import DTypeLike

from pointtransfer.cells.data import Selection
from pointtransfer.cells.split_record import SPLITS
from pointtransfer.core.errors import UserError

MANIFEST_FILE = "manifest.json"


def read_manifest(folder: Path) -> dict[str, Any]:
    return json.loads((folder / MANIFEST_FILE).read_bytes())


def all_labelled(data: Selection, may_take_test: bool) -> Selection:
    """What a final model is fitted on: every split, but never a test split of the user's own."""
    drawn = read_manifest(data.prepared.folder).get("drawn_splits", ())
    return replace(data, splits=SPLITS if may_take_test and "test" in drawn else SPLITS[:2])


@contextmanager
def reading_manifest(folder: Path, newest: int) -> Iterator[dict[str, Any]]:
    """What goes wrong in the block is blamed on the manifest."""
    path = folder / MANIFEST_FILE
    try:
        manifest = read_manifest(folder)
        if manifest["format"] > newest:
            raise UserError(
                f"{path} has format {manifest['format']}, but this version of pointtransfer reads "
                f"format {newest}. Upgrade it, or delete {folder} and run again."
            )
        yield manifest
    except (OSError, ValueError, KeyError, TypeError, OverflowError) as error:
        raise damaged(path, f"{type(error).__name__}: {error}") from error


def read_columns(manifest: Mapping[str, Any], *names: str) -> dict[str, Any]:
    """The classes, and `labels`, `splits` and these lists of text as arrays of one length."""
    columns = {name: np.array(manifest[name], str) for name in ("splits", *names)}
    columns["labels"] = np.array(manifest["labels"], np.int64)
    if len({len(column) for column in columns.values()}) > 1:
        raise ValueError("its lists differ in length")
    if not np.isin(columns["labels"], range(len(manifest["classes"]))).all():
        raise ValueError("a label is out of range")
    if not np.isin(columns["splits"], SPLITS).all():
        raise ValueError("a split is unknown")
    return {"classes": tuple(manifest["classes"]), **columns}


def map_array(path: Path, dtype: type, shape: tuple[int, ...]) -> np.ndarray:
    """A read-only memory map. An axis of -1 may have any length."""
    try:
        stored = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError, TokenError) as error:
        raise damaged(path, error) from error
    fits = all(wanted in (found, -1) for found, wanted in zip(stored.shape, shape, strict=False))
    if not fits or stored.ndim != len(shape) or stored.dtype != dtype:
        raise damaged(path, f"{stored.shape} {stored.dtype}, not {shape} {dtype.__name__}")
    return stored


def damaged(path: Path, cause: object) -> UserError:
    return UserError(f"{path} is missing or damaged ({cause}). Delete {path.parent} and run again.")


def write_header(file: BinaryIO, dtype: DTypeLike, shape: tuple[int, ...]) -> None:
    """Starts a .npy file. The array's bytes follow, row after row."""
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)


def write_rows(path: Path, shape: tuple[int, ...], rows: Iterable[np.ndarray]) -> None:
    """Writes a float32 .npy file. A memory map would meet a full disk with SIGBUS, not an error."""
    with path.open("wb") as file:
        write_header(file, "<f4", shape)
        for row in rows:
            file.write(row.astype("<f4").tobytes())
