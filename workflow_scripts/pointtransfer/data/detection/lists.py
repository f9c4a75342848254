"""What the readers share: lists of frames, and rows of numbers."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from pointtransfer.core.errors import UserError
from pointtransfer.data.engine import blaming
from pointtransfer.io.text import read_rows


def numbers(words: Sequence[str], count: int, what: str) -> np.ndarray:
    if len(words) != count:
        raise ValueError(f"{what} has {len(words)} numbers, not {count}")
    for word in words:
        try:
            finite = math.isfinite(float(word))
        except ValueError:
            finite = False
        if not finite:
            raise ValueError(f"{what} has {word[:30]!r} where a finite number belongs")
    return np.array(words, float)


def check_rotation(matrix: np.ndarray, what: str) -> None:
    if not np.abs(matrix @ matrix.T - np.eye(3)).max() < 0.01:
        raise ValueError(f"{what} is not a rotation")


def read_ids(path: Path) -> list[str]:
    """A list of frames, one number a line, as the six digits that name their files."""
    with blaming(path):
        rows = read_rows(path)
        for number, words in rows.items():
            if len(words) > 1 or not words[0].isdecimal():
                raise ValueError(f"line {number} is not a frame's number")
        return [f"{int(words[0]):06}" for words in rows.values()]


def join_splits(train: Sequence[str], test: Sequence[str], source: object) -> dict[str, str]:
    """Each frame's split, in order of name."""
    if not train or not test:
        raise UserError(
            f"{source}: the list of {'held-out' if train else 'training'} frames is empty."
        )
    if both := sorted({*train} & {*test}):
        raise UserError(
            f"{source}: {len(both)} frames, such as {both[0]}, are listed both for training "
            "and as held out."
        )
    return dict(sorted((dict.fromkeys(train, "train") | dict.fromkeys(test, "test")).items()))


def require_files(files: Iterable[Path]) -> None:
    if missing := [file for file in files if not file.is_file()]:
        others = f", as are {len(missing) - 1} other files" if missing[1:] else ""
        raise UserError(f"{missing[0]} is missing{others}. Fetch the listed frames in full.")
