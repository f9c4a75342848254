"""Fixed, stratified train, validation and test splits."""

from collections.abc import Sequence

import numpy as np

from pointtransfer.cells.split_record import SPLITS as SPLITS
from pointtransfer.cells.split_record import SplitRecord
from pointtransfer.core.spreadsheets import as_text

HELD_OUT_SHARES = {"test": 0.2, "validation": 0.1}


def assign_splits(
    labels: Sequence[int],
    checksums: Sequence[str],
    given: Sequence[str],
    earlier: Sequence[str] = (),
) -> np.ndarray:
    """Each shape's split. Whichever held-out split `given` lacks is taken from its "train".

    Shapes with equal checksums stay together. `earlier` has the split that each was put in before,
    or "". Those stay put, and the new ones bring each class as near to its shares as they can.
    """
    label_of, checksum_of = np.array(labels), np.array(checksums)
    splits = np.array(given, dtype=f"U{max(map(len, SPLITS))}")
    before = np.array(earlier if len(earlier) else [""] * len(splits))
    # A shape with two labels cannot be scored, so it is never held out.
    labels_of: dict[str, set[int]] = {}
    for label, checksum in zip(labels, checksums, strict=True):
        labels_of.setdefault(checksum, set()).add(label)
    is_free = np.array([len(labels_of[checksum]) == 1 for checksum in checksums])
    is_free &= ~np.isin(checksum_of, checksum_of[before != ""])
    is_usable = ~is_copy_of_held_out(checksum_of, splits)

    for split, share in HELD_OUT_SHARES.items():
        if split in given:
            continue
        kept = np.isin(checksum_of, checksum_of[before == split])
        for label in np.unique(label_of):
            (rows,) = np.nonzero((label_of == label) & (splits == "train") & is_usable)
            own = checksum_of[rows]
            count = len(np.unique(own))
            wanted = min(max(1, round(share * count)), count - 1)  # at least one, but never all
            lacking = max(0, wanted - len(np.unique(own[kept[rows]])))
            lowest = np.unique(own[is_free[rows]])[:lacking]
            splits[rows[kept[rows] | np.isin(own, lowest)]] = split
    return splits


def recorded_splits(
    record: SplitRecord | None,
    labels: Sequence[int],
    ids: Sequence[str],
    first_ids: Sequence[str],
    checksums: Sequence[str],
    originals: np.ndarray,
    given: Sequence[str],
) -> np.ndarray:
    """As `assign_splits`. A shape is known again by its checksum or, once edited, by its name.

    It is looked up under the name that it first had in this version, so renaming moves nothing.
    """
    groups = originals.tolist()
    if record is None or set(HELD_OUT_SHARES) <= set(given):
        return assign_splits(labels, groups, given)
    rows = record.earlier_rows()
    by_name = {name: split for name, split, *_ in rows}
    by_checksum = {checksum: split for _, split, checksum, *_ in rows}
    # An edited reader may give other coordinates within one version.
    decided = {name: split for name, split, _ in record.own_rows()[::-1]}
    first_names = list(map(_as_recorded, first_ids))
    side: dict[str, str] = {}
    for known, keys in ((by_name | decided, first_names), (by_checksum, checksums)):
        side |= {one: known[key] for one, key in zip(groups, keys, strict=True) if key in known}
    splits = assign_splits(labels, groups, given, [side.get(one, "") for one in groups])
    for names in (first_names, list(map(_as_recorded, ids))):
        entries = zip(names, splits.tolist(), checksums, strict=True)
        made = [row for row, own in zip(entries, given, strict=True) if own == "train"]
        new = [row for row in made if not by_name.get(row[0]) == by_checksum.get(row[2]) == row[1]]
        # A version with nothing new repeats a row, or later versions' rows would count as earlier.
        record.add(new or made[:1])
    return splits


def _as_recorded(name: str) -> str:
    return as_text(name.encode(errors="replace").decode())


def is_copy_of_held_out(originals: np.ndarray, splits: np.ndarray) -> np.ndarray:
    """Marks each shape that has a copy in a later split, and so must not be used in its own."""
    marked = np.zeros(len(splits), bool)
    for index, split in enumerate(SPLITS[1:], 1):
        marked |= np.isin(splits, SPLITS[:index]) & np.isin(originals, originals[splits == split])
    return marked
