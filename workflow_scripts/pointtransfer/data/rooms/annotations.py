"""Reads one annotation file: a row of x, y, z, r, g, b for each point."""

import io
from array import array
from contextlib import suppress
from pathlib import Path

import numpy as np

WIDTH = 6
LARGEST = float(np.finfo(np.float32).max) / 2  # points are stored as float32; NaN is not below it


def read_annotation(path: Path) -> tuple[np.ndarray, list[int]]:
    """The (n, 6) float64 rows that hold six finite numbers, and the other rows' line numbers."""
    # The archive has a NUL where a space belongs.
    text = path.read_bytes().replace(b"\0", b" ")
    if not text or text.isspace():
        return np.empty((0, WIDTH)), []
    with suppress(ValueError):
        rows = np.loadtxt(io.BytesIO(text), comments=None, ndmin=2, encoding="ascii")
        if rows.shape[1] == WIDTH and (np.abs(rows) < LARGEST).all():
            return rows, []
    return _row_by_row(text)


def _row_by_row(text: bytes) -> tuple[np.ndarray, list[int]]:
    """Slow, so for damaged files only."""
    values, damaged = array("d"), []
    for number, fields in enumerate(map(bytes.split, text.splitlines()), 1):
        try:
            row = list(map(float, fields))
        except ValueError:
            row = []
        if len(row) == WIDTH and all(abs(value) < LARGEST for value in row):
            values.extend(row)
        elif fields:
            damaged.append(number)
    return np.frombuffer(values).reshape(-1, WIDTH), damaged
