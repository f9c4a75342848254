"""The `columns` setting: the names of a row's fields, in order."""

from collections.abc import Sequence

import numpy as np

Names = Sequence[str] | None

SETTING = "datasets.NAME.columns or --columns"
UNUSED = "_"
TYPES = ("float32", "float64", "int8", "int16", "int32", "uint8", "uint16", "uint32")


def advice(example: str) -> str:
    return f"Name a row's fields in order with {SETTING}, such as [{example}]"


def row_type(columns: Sequence[str]) -> np.dtype:
    """A binary row. A field is float32 unless it is written as "name:type"."""
    fields = []
    for place, column in enumerate(columns):
        name, _, kind = (part.strip() for part in column.lower().partition(":"))
        if kind and kind not in TYPES:
            raise ValueError(f"{SETTING} has the type '{kind}', not one of {', '.join(TYPES)}")
        name = f"{UNUSED}{place + 1}" if name in ("", UNUSED) else name
        fields.append((name, np.dtype(kind or "float32").newbyteorder("<")))
    names = [name for name, _ in fields]
    if len(set(names)) < len(names) or not {"x", "y", "z"} <= set(names):
        raise ValueError(
            f"{SETTING} is [{', '.join(columns)}], but it needs x, y and z, and no name twice. "
            f"Write {UNUSED} for a field that is not used"
        )
    return np.dtype(fields)


def field_names(columns: Sequence[str], width: int) -> list[str]:
    """In lower case, for rows of `width` fields."""
    names = list(row_type(columns).names or ())
    if len(names) != width:
        raise ValueError(f"its rows have {width} fields, but {SETTING} names {len(names)}")
    return names
