"""Point clouds written as text, one row a point."""

import csv
import re
from collections.abc import Sequence

import numpy as np

ADVICE = "Rows need x, y and z, with '.' as the decimal mark and no thousands separator"
# Fewer rows than this could count upwards by chance.
ROWS_TO_SPOT_AN_INDEX = 8
# A spreadsheet's #N/A or #DIV/0! is a damaged row, not a comment.
COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?])")


def parse_text_cloud(text: str) -> np.ndarray:
    """(n, 3) float64: the columns that a header calls x, y and z, or else the first three."""
    lines = text.splitlines()
    start = _first_row(lines)
    delimiter = _delimiter(lines[start])
    width = len(_fields(lines[start], delimiter))
    preamble = [line for line in lines[:start] if _has_content(line)]
    named = _named_columns(preamble[-1], delimiter, width) if preamble else None
    columns = named or (0, 1, 2)
    rows = [line for line in lines[start:] if _is_row(line)]
    try:
        xyz = np.loadtxt(
            rows, comments=None, delimiter=delimiter, usecols=columns, ndmin=2, quotechar='"'
        )
    except ValueError as error:
        raise ValueError(_describe_bad_row(lines, start, delimiter, columns) or error) from error

    if preamble and preamble[-1].strip().isdigit() and int(preamble[-1]) > len(xyz):
        raise ValueError(f"it is truncated: {len(xyz)} of {int(preamble[-1])} rows")
    if not text.endswith("\n") and len(_fields(rows[-1], delimiter)) < width:
        raise ValueError("it is truncated: the last row stops short")
    counts_rows = len(xyz) >= ROWS_TO_SPOT_AN_INDEX and (np.diff(xyz[:, 0]) == 1).all()
    if width > 3 and counts_rows and not named:
        raise ValueError("the first column may be a row number; add a header that names x, y and z")
    return xyz


def _has_content(line: str) -> bool:
    return bool(line.strip(' \t,;"\x1a'))


def _is_row(line: str) -> bool:
    return _has_content(line) and not COMMENT.match(line)


def _is_number(field: str) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True


def _delimiter(line: str) -> str | None:
    """None stands for any run of white space."""
    return next((mark for mark in ";," if mark in line.partition("#")[0]), None)


def _fields(line: str, delimiter: str | None) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter)) if delimiter else line.split()


def _first_row(lines: Sequence[str]) -> int:
    for index, line in enumerate(lines):
        words = re.split(r'[\s,;"]+', line.strip())
        # pandas heads unnamed columns with their numbers.
        numbered_header = line.lstrip(",").startswith("0,1,2") and "." not in line
        if index == 0 and numbered_header and "." in "".join(lines[1:2]):
            continue
        if _is_row(line) and sum(map(_is_number, words)) >= 2:
            return index
    raise ValueError(f"it holds no rows of numbers. {ADVICE}")


def _named_columns(header: str, delimiter: str | None, width: int) -> tuple[int, ...] | None:
    # Units such as "x (m)" and comment marks such as "//X" are no part of a name.
    bare = re.sub(r"^[#/ ]+| ?[(\[].*?[)\]]", "", header.lower())
    names = [name.strip(' \t"') for name in _fields(bare, delimiter)]
    if not {"x", "y", "z"} <= set(names):
        return None
    if len(names) != width:
        raise ValueError(f"the header has {len(names)} columns but the rows have {width}. {ADVICE}")
    return tuple(names.index(axis) for axis in "xyz")


def _describe_bad_row(
    lines: Sequence[str], start: int, delimiter: str | None, columns: Sequence[int]
) -> str | None:
    for number, line in enumerate(lines[start:], start + 1):
        fields = _fields(line, delimiter)
        if _is_row(line) and not all(i < len(fields) and _is_number(fields[i]) for i in columns):
            return f"line {number} is {line[:80]!r}. {ADVICE}"
    return None
