"""features.safetensors and its record. Reading them needs no torch."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from pointtransfer.cells.transfer import Extraction
from pointtransfer.core.errors import UserError
from pointtransfer.core.files import replacing
from pointtransfer.core.records import read_record, write_record
from pointtransfer.data.preprocessing import preprocessing_of

PARTS = ("fitted", "scored", "test")  # the last only where "scored" is the validation split


class Part(NamedTuple):
    first: np.ndarray  # (examples, channels)
    last: np.ndarray
    labels: np.ndarray
    ids: np.ndarray
    checksums: np.ndarray = np.array([])  # of shapes; pictures have none


def save_features(
    cell: Extraction,
    parts: Sequence[Part],
    classes: Sequence[str],
    points: int,
    statistics: dict[str, np.ndarray] | None = None,  # the encoder's, for an SVM's model
    **noted: Any,
) -> None:
    named = dict(zip(PARTS, parts, strict=False))
    arrays = {
        f"{name}.{field}": np.ascontiguousarray(getattr(part, field))
        for name, part in named.items()
        for field in ("first", "last", "labels")
    }
    with replacing(cell.file) as draft:
        draft.write_bytes(save(arrays | (statistics or {})))
    ids = {name: part.ids.tolist() for name, part in named.items()}
    checksums = {name: part.checksums.tolist() for name, part in named.items() if name != "fitted"}
    preprocessing = preprocessing_of(cell.fitted_on, points)
    write_record(
        cell,
        classes=classes,
        points=points,
        ids=ids,
        checksums=checksums,
        preprocessing=preprocessing,
        **noted,
    )


def load_features(cell: Extraction) -> tuple[dict[str, Part], dict[str, Any]]:
    """The parts, by their names in `PARTS`, and the record."""
    record = read_record(cell)
    try:
        arrays = load(cell.file.read_bytes())
    except (OSError, SafetensorError) as error:
        raise UserError(f"{cell.file} is damaged ({error}). Delete it and run again.") from None

    def part(name: str) -> Part:
        first, last, labels = (arrays[f"{name}.{field}"] for field in Part._fields[:3])
        checksums = np.array(record["checksums"].get(name, []))
        return Part(first, last, labels, np.array(record["ids"][name]), checksums)

    return {name: part(name) for name in record["ids"]}, record


def last_layer(cell: Extraction) -> np.ndarray:
    """(examples, channels), with the parts one after another."""
    return np.concatenate([part.last for part in load_features(cell)[0].values()])
