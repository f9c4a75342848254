"""Reads one annotation file: a row of x, y, z, r, g, b for each point."""

import io
from array import array
from pathlib import Path

import numpy as np

WIDTH = 6


def read_annotation(path: Path) -> tuple[np.ndarray, int]:
    """The (n, 6) float64 rows that hold six finite numbers, and the count of those that do not."""
    # The archive has a NUL where a space belongs.
    text = path.read_bytes().replace(b"\0", b" ")
    if not text or text.isspace():
        return np.empty((0, WIDTH)), 0
    try:
        rows = np.loadtxt(io.BytesIO(text), comments=None, ndmin=2, encoding="ascii")
    except ValueError:
        rows = None
    if rows is None or rows.shape[1] != WIDTH:
        rows = _row_by_row(text)
    # Points are stored as float32. NaN fails the comparison too.
    sound = (np.abs(rows) < np.finfo(np.float32).max / 2).all(1)
    return rows[sound], int((~sound).sum())


def _row_by_row(text: bytes) -> np.ndarray:
    """Slow, so for damaged files only. A damaged row becomes NaN."""
    values = array("d")
    for fields in filter(None, map(bytes.split, text.splitlines())):
        try:
            row = list(map(float, fields))
        except ValueError:
            row = []
        values.extend(row if len(row) == WIDTH else [np.nan] * WIDTH)
    return np.frombuffer(values).reshape(-1, WIDTH)
