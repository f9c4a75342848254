""".bin files: rows of numbers with no header, so that only the numbers show a row's width."""

from pathlib import Path

import numpy as np

from pointtransfer.io.columns import Names, advice, row_type
from pointtransfer.io.geometry import Shape, cloud_from_array

VALUES_TO_JUDGE_BY = 60_000
WIDTHS = range(3, 13)
FEWEST_ROWS, FEWEST_ROWS_TO_COMPARE = 6, 64


def read_bin(path: Path, columns: Names = None) -> Shape:
    """KITTI's x, y, z and reflectance, unless `columns` says otherwise.

    nuScenes adds the ring, in files named *.pcd.bin.
    """
    size = path.stat().st_size
    if columns:
        row = row_type(columns)
        if size % row.itemsize:
            raise ValueError(
                f"it is truncated, or is not rows of [{', '.join(columns)}]: "
                f"its {size} bytes are no multiple of {row.itemsize}"
            )
        rows = np.fromfile(path, row)
        if row["x"] == np.float32 and _is_another_type(rows["x"]):
            raise _ambiguous("its x values are not float32")
        return cloud_from_array(rows)
    width = 5 if path.name.lower().endswith(".pcd.bin") else 4
    expected = f"rows of {width} float32 values (x, y, z, reflectance{', ring' * (width - 4)})"
    if size % (4 * width):
        raise _ambiguous(f"it is truncated, or is not {expected}")
    rows = np.fromfile(path, "<f4").reshape(-1, width)
    if doubt := _doubt(rows):
        raise _ambiguous(f"{doubt}, so it may not be {expected}")
    return Shape(rows[:, :3].astype(np.float64))


def _ambiguous(cause: str) -> ValueError:
    return ValueError(f"{cause}. {advice('x, y, z')}, or [x:float64, y:float64, z:float64]")


def _doubt(rows: np.ndarray) -> str | None:
    """What speaks against this width. With another, each column mixes several fields."""
    width, total = rows.shape[1], rows.size
    # The low half of a float64 is zero if the number is round, and otherwise noise.
    if _is_another_type(rows[:, 0]) or (rows[:, 1].any() and not rows.ravel()[::2].any()):
        return "its values look like float64 or whole numbers"
    # Decibels are negative throughout. Mixed fields would be so in the column of y too.
    is_decibels = len(rows) >= FEWEST_ROWS_TO_COMPARE and rows[:, 3].max() <= 0 < rows[:, 1].max()
    if (rows[:, 3] < 0).any() and not is_decibels:
        return "it has negative reflectances"
    rows = np.nan_to_num(rows[: VALUES_TO_JUDGE_BY // width], posinf=0, neginf=0).astype(float)
    values = rows.ravel()
    others = [w for w in WIDTHS if w % width and not total % w and total >= FEWEST_ROWS * w]
    # A value is most like the same field of the next row.
    steps = {w: np.abs(values[w:] - values[:-w]).mean() for w in others}
    if steps and min(steps.values()) < 0.6 * np.abs(np.diff(rows, axis=0)).mean():
        return f"its values repeat in rows of {min(steps, key=steps.__getitem__)}"
    if len(rows) < FEWEST_ROWS_TO_COMPARE:
        return None
    deciles = np.quantile(rows, np.linspace(0.1, 0.9, 9), axis=0)
    if others and np.abs(deciles[:, :-2] - deciles[:, 2:]).mean() < 0.05 * np.ptp(deciles):
        return "its reflectances are spread just like its coordinates"
    is_whole = [(half[:, :3] % 1 == 0).all(axis=0) for half in (rows[::2], rows[1::2])]
    if (is_whole[1] & ~is_whole[0]).any() and rows[1::2, :3].any():
        return f"its values repeat in rows of {2 * width}"
    return None


def _is_another_type(values: np.ndarray) -> bool:
    """Other bytes, read as float32, are often far too large or too small for a coordinate."""
    sizes = np.abs(values[np.isfinite(values)])
    return ((sizes > 1e12) | ((sizes > 0) & (sizes < 1e-24))).sum() > 0.15 * len(values)
